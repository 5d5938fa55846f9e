// The rules that `pricing.rs` runs. Whoever owns the prices can change them without building anything.
import { stock } from "ase:host"

enum Tier { Regular = "regular", Member = "member" }

export const settings = { currency: "EUR" }

export async function price(order: { item: string, count: number, tier: Tier }): Promise<number> {
    if (await stock(order.item) < order.count) throw new RangeError(`not enough ${order.item}`)
    console.log("pricing", order.item)
    return order.count * (order.tier === Tier.Member ? 9 : 10)
}

export function forecast(): never {
    for (;;);
}
