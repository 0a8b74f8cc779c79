// Bundles the declarations that tsc emits into one file for each entry of the package. What the
// entries do not need names Node's types and the bundled packages, which a user may not have.
import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';

const EMITTED = 'dist/types';
const ENTRIES = { index: 'index', deepagents: 'collect/deepagents/index' };

for (const [name, source] of Object.entries(ENTRIES)) {
  const entry = resolve(EMITTED, `${source}.d.ts`);
  const compilerOptions = { module: 'nodenext', types: ['node'], skipLibCheck: true };
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve(),
      mainEntryPointFilePath: entry,
      compiler: { overrideTsconfig: { compilerOptions, files: [entry] } },
      dtsRollup: { enabled: true, untrimmedFilePath: resolve(`dist/${name}.d.ts`) },
      newlineKind: 'lf',
    },
  });
  if (!Extractor.invoke(config, { localBuild: true }).succeeded) process.exitCode = 1;
}
rmSync(EMITTED, { recursive: true });
