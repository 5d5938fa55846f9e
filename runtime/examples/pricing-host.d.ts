// Tells an editor what `pricing.rs` gives the script.
declare module "ase:host" {
  export function stock(item: string): Promise<number>
}
