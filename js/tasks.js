// The frozen tasks that hooks see. This is the other half of `src/hooks/script/mirror.rs`.

/** @type {import("../types/index.js").AgentHookTask[]} By the slot that Rust gave each. */
const slots = [];

/**
 * Every list that Rust sends must pass through here, at once and in order.
 * @param {string} list JSON: a slot for each task, inverted if the task is new, and then the new tasks.
 */
export function receiveTasks(list) {
  /** @type {[number[], typeof slots]} */
  const [places, fresh] = JSON.parse(list);
  let next = 0;
  return places.map((place) => {
    if (place >= 0) return slots[place];
    const task = fresh[next++];
    Object.freeze(task.keys);
    Object.freeze(task.tags);
    return slots[~place] = Object.freeze(task);
  });
}

/**
 * Freezes plain data all the way down.
 * @template T
 * @param {T} value
 */
export function freeze(value) {
  if (typeof value === "object" && value !== null) Object.values(value).forEach(freeze);
  return Object.freeze(value);
}
