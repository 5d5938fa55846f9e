// What the scripts of this folder get from deno_core. Its JavaScript comes without types.

declare module "ext:core/mod.js" {
  export const core: Record<string, any>;
  export const internals: Record<string, any>;
}

declare module "ext:core/ops" {
  export function op_host_usage(values: Float64Array): void;
}

/** The same for a script that is no module. */
declare const __bootstrap: typeof import("ext:core/mod.js");
