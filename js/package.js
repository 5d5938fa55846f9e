// What `@rse/ase` and `ase-host-types` export at run time, whether or not they are installed.

/**
 * Returns its argument. It exists so that an editor can infer the names of `ctx.params`.
 * @template Definition
 * @param {Definition} definition
 * @returns {Definition}
 */
export const defineAgent = (definition) => definition;

export default { defineAgent };
