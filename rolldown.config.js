import { defineConfig } from 'rolldown';
import manifest from './package.json' with { type: 'json' };
import { compileKernel } from './scripts/compile-kernel.js';
import { catalogCredit, inlineCatalog } from './scripts/inline-catalog.js';
import { licenceNotices } from './scripts/licence-notices.js';

/** These are loaded when a trace calls for them. What every command needs is bundled. */
const external = Object.keys(manifest.dependencies);

const LIBRARIES = { index: 'src/index.ts', deepagents: 'src/collect/deepagents/index.ts' };

// Node takes longer to load many ES modules than to audit a small file, and each thread loads them
// again. So the build is a few CommonJS chunks, with an ES module in front of each library entry.
export default defineConfig({
  input: {
    ...LIBRARIES,
    cli: 'src/cli/main.ts',
    'scan-worker': 'src/pipeline/scan-worker.ts',
    'scan-process': 'src/pipeline/scan-process.ts',
  },
  platform: 'node',
  plugins: [
    compileKernel(),
    inlineCatalog(),
    licenceNotices([catalogCredit()]),
    { name: 'module-entries', generateBundle: emitModuleEntries },
  ],
  external: (id) => external.some((name) => id === name || id.startsWith(`${name}/`)),
  output: {
    dir: 'dist',
    cleanDir: true,
    format: 'cjs',
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name]-[hash].cjs',
  },
});

function emitModuleEntries(_options, bundle) {
  for (const name of Object.keys(LIBRARIES)) {
    const source = `export { ${bundle[`${name}.cjs`].exports.join(', ')} } from './${name}.cjs';\n`;
    this.emitFile({ type: 'asset', fileName: `${name}.js`, source });
  }
}
