//! What tokens cost, for tools that do not report their cost.

use std::str::FromStr;

use crate::task::Tokens;

/// The prices of all models and tools that the table does not name.
const USUAL: [f64; 4] = [4.0, 20.0, 0.2, 5.0];

/// US dollars per million tokens, written `<model, tool or *>=<input>/<output>/<cache read>/<cache write>, …`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices(Vec<(String, [f64; 4])>);

impl Prices {
    /// The cost in US dollars, at the prices of the model if the table has it, else of the tool, else of `*`.
    pub fn cost(&self, model: Option<&str>, tool: &str, tokens: Tokens) -> f64 {
        let find =
            |name: &str| self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, prices)| *prices);
        let prices = model.into_iter().chain([tool, "*"]).find_map(find).unwrap_or(USUAL);
        let counts = [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write];
        prices.iter().zip(counts).map(|(price, count)| price * count as f64).sum::<f64>() / 1e6
    }
}

impl FromStr for Prices {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |entry: &str| {
            let (name, prices) = entry.split_once('=').filter(|(name, _)| !name.trim().is_empty())?;
            let amount = |text: &str| text.trim().parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0);
            let prices: Vec<_> = prices.split('/').map(amount).collect::<Option<_>>()?;
            Some((name.trim().to_owned(), prices.try_into().ok()?))
        };
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(|entry| {
            parse(entry).ok_or_else(|| {
                format!("expected <model, tool or *>=<input>/<output>/<cache read>/<cache write>, found {entry:?}")
            })
        });
        entries.collect::<Result<_, _>>().map(Self)
    }
}
