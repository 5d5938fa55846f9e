// What each hook may return. A rule gives plain data for Rust, or throws, which counts as the hook having thrown.

/** @param {unknown} value */
export function describe(value) {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return "an array";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export const isObject = (value) => describe(value) === "an object";

/**
 * @param {string} expected
 * @param {unknown} value
 * @returns {never}
 */
function refuse(expected, value) {
  throw new Error(`expected ${expected}, got ${describe(value)}`);
}

/**
 * @param {unknown} value
 * @param {string} [what]
 */
function optionalText(value, what = "a string or undefined") {
  return value === undefined || typeof value === "string" ? value : refuse(what, value);
}

/** @param {unknown} value True, a reason, or anything else for a bare no. */
const yesOrReason = (value) => value === true ? null : typeof value === "string" ? value : "";

const ignore = () => null;

/** @type {Record<string, (value: unknown) => unknown>} */
export const rules = {
  start: ignore,
  order(value) {
    if (!Array.isArray(value)) refuse("an array of tasks or ids", value);
    return value.map((entry) => entry?.id ?? entry).filter((id) => typeof id === "string");
  },
  passes: (value) => typeof value === "boolean" ? value : null,
  ready: yesOrReason,
  prepare: ignore,
  prompt(value) {
    if (value === undefined) return null;
    const prompt = typeof value === "string" ? { text: value } : value;
    if (!isObject(prompt)) refuse("{ skill, args }, { text }, a string or undefined", value);
    const { text, skill, args } = prompt;
    if (text === undefined) {
      if (typeof skill !== "string") refuse('a string as "text" or "skill"', skill);
      return { skill, args: optionalText(args, 'a string as "args"') ?? "" };
    }
    if (skill !== undefined || args !== undefined) throw new Error('"text" cannot be given with "skill" or "args"');
    if (typeof text !== "string") refuse('a string as "text"', text);
    if (!text.trim()) throw new Error("the text of the prompt is blank");
    return { text };
  },
  model: (value) => optionalText(value)?.trim(),
  verdict: (value) => optionalText(value),
  success: yesOrReason,
  settle(value) {
    if (value === undefined) return {};
    if (!isObject(value)) refuse("an object or undefined", value);
    const { state, tag, assignee, ...others } = value;
    const [unknown] = Object.keys(others);
    if (unknown !== undefined) throw new Error(`unknown field "${unknown}" (expected one of: state, tag, assignee)`);
    return {
      state: optionalText(state, 'a string as "state"'),
      tag: optionalText(tag ?? undefined, 'a string or null as "tag"'),
      untag: tag === null,
      assignee: optionalText(assignee, 'a string as "assignee"'),
    };
  },
  finish: ignore,
  stop: ignore,
};
