// `Deno.watchFs`, on which deno_node builds `fs.watch` and `fs.promises.watch`.
(function () {
  const { core } = __bootstrap;

  /**
   * @param {string} path
   * @param {{ recursive: boolean }} options
   */
  function watchFs(path, { recursive }) {
    const id = core.ops.op_host_watch(path, recursive);
    return {
      close: () => core.tryClose(id),
      // Nothing that a script holds keeps the program alive.
      ref() {},
      unref() {},
      async *[Symbol.asyncIterator]() {
        for (let change; (change = await core.ops.op_host_watch_next(id));) {
          yield { kind: change[0] ? "rename" : "modify", paths: [change[1]] };
        }
      },
    };
  }

  return { watchFs };
})();
