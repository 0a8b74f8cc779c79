import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import compiler from 'assemblyscript/package.json' with { type: 'json' };

const SUFFIX = '?wasm';
const CACHE = fileURLToPath(new URL('../node_modules/.cache/kernel', import.meta.url));

const FLAGS = [
  ['-O3', '--noAssert'],
  ['--runtime', 'stub'],
  ['--enable', 'simd'],
  ['--use', 'abort='],
  // In pages of 64 KiB: 32 MiB, of which only the touched part costs anything, and 1 GiB.
  ['--initialMemory', '512'],
  ['--maximumMemory', '16384'],
].flat();

/**
 * A plugin for rolldown and vitest. Importing `./file.as.ts?wasm` gives that AssemblyScript file
 * compiled to WebAssembly, in base64. The compiler takes seconds, so its output is cached.
 */
export function compileKernel() {
  return {
    name: 'compile-kernel',
    enforce: 'pre',
    resolveId: {
      filter: { id: /\?wasm$/ },
      handler: (id, importer) => `\0${resolve(dirname(importer), id)}.js`,
    },
    load: {
      filter: { id: /\?wasm\.js$/ },
      async handler(id) {
        const binary = await compiled(id.slice(1, id.lastIndexOf(SUFFIX)));
        return `export default '${binary.toString('base64')}';`;
      },
    },
  };
}

async function compiled(source) {
  const recipe = JSON.stringify([compiler.version, FLAGS, readFileSync(source, 'utf8')]);
  const output = join(CACHE, `${createHash('sha256').update(recipe).digest('hex')}.wasm`);
  if (!existsSync(output)) {
    const { main } = await import('assemblyscript/asc');
    const draft = `${output}.${process.pid}`;
    mkdirSync(CACHE, { recursive: true });
    const { error, stderr } = await main([source, ...FLAGS, '--outFile', draft]);
    if (error) throw new Error(`${error.message}\n${stderr}`);
    renameSync(draft, output);
  }
  return readFileSync(output);
}
