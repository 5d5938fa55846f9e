"use strict"

/**
 * Returns its argument. It exists so that an editor can infer the names of `ctx.params`.
 * @template Definition
 * @param {Definition} definition
 * @returns {Definition}
 */
exports.defineAgent = (definition) => definition
