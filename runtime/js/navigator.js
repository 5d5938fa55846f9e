// Node's `navigator`. Deno's lives in deno_runtime, and `os.availableParallelism` reads it.
(function () {
  const { core } = __bootstrap;

  class Navigator {
    get hardwareConcurrency() {
      return core.ops.op_host_parallelism();
    }

    get language() {
      return new Intl.Collator().resolvedOptions().locale;
    }

    get languages() {
      return Object.freeze([this.language]);
    }

    get locks() {
      return process.getBuiltinModule("node:worker_threads").locks;
    }

    get platform() {
      const { os, arch } = core.build;
      return os === "darwin" ? "MacIntel" : `${os[0].toUpperCase()}${os.slice(1)} ${arch}`;
    }

    get userAgent() {
      return `Node.js/${parseInt(process.versions.node)}`;
    }
  }

  return { Navigator, navigator: new Navigator() };
})();
