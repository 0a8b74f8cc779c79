/** An AssemblyScript file, compiled and in base64. See scripts/compile-kernel.js. */
declare module '*?wasm' {
  const base64: string;
  export default base64;
}

/** TypeScript declares WebAssembly only with the browser's globals. This is the part in use. */
declare namespace WebAssembly {
  class Module {
    constructor(binary: Uint8Array);
  }
  class Instance {
    constructor(module: Module);
    readonly exports: unknown;
  }
  class RuntimeError extends Error {}
  interface Memory {
    readonly buffer: ArrayBuffer;
    grow(pages: number): number;
  }
}
