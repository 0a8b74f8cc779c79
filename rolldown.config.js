import { defineConfig } from 'rolldown';
import manifest from './package.json' with { type: 'json' };
import { inlineCatalog } from './scripts/inline-catalog.js';

const dependencies = Object.keys(manifest.dependencies);

// Bundled because Node takes longer to load a hundred small modules than to audit a small file.
export default defineConfig({
  input: {
    index: 'src/index.ts',
    cli: 'src/cli/main.ts',
    deepagents: 'src/collect/deepagents/index.ts',
    'scan-worker': 'src/pipeline/scan-worker.ts',
  },
  plugins: [inlineCatalog()],
  platform: 'node',
  external: (id) => dependencies.some((name) => id === name || id.startsWith(`${name}/`)),
  output: { dir: 'dist', cleanDir: true, chunkFileNames: '[name]-[hash].js' },
});
