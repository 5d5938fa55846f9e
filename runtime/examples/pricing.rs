//! Runs the rules in `pricing.ts` with a Rust function to call, and survives their faults.
//!
//! Run it with `cargo run --package ase-runtime --example pricing`.

use std::time::Duration;

use ase_runtime::{Error, Runtime};

#[derive(serde::Serialize)]
struct Order {
    item: &'static str,
    count: u32,
    tier: &'static str,
}

/// Prints a price and the reports of two faults.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> Result<(), Error> {
    let runtime = Runtime::builder()
        .memory_limit(64 << 20)
        .async_function("stock", |_, (item,): (String,)| async move { Ok(if item == "tea" { 5 } else { 0 }) })
        .console(|_, _, text| println!("script: {text}"))
        .build();
    let rules = runtime.load(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/pricing.ts")).await?;

    // An endless loop costs the isolate, and the next call gets a new one.
    let forecast = rules.call::<()>("forecast", ()).timeout(Duration::from_millis(200)).await;
    assert!(matches!(forecast, Err(Error::TimedOut { .. })));
    println!("{}\n", forecast.unwrap_err().report());

    let coffee = rules.call::<u32>("price", (Order { item: "coffee", count: 1, tier: "regular" },)).await;
    println!("{}\n", coffee.unwrap_err().report());

    let currency: String = rules.get("settings.currency").await?;
    let price: u32 = rules.call("price", (Order { item: "tea", count: 3, tier: "member" },)).await?;
    assert_eq!(price, 27);
    println!("{price} {currency}");
    Ok(())
}
