import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGE_FOLDER = /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/;

/**
 * A rolldown plugin that ships the licence of each package whose code is in the bundle.
 * `inlined` has the name, version and licence file of any data that another plugin has copied in.
 */
export function licenceNotices(inlined) {
  return {
    name: 'licence-notices',
    generateBundle(_options, bundle) {
      const bundled = Object.values(bundle)
        .flatMap(({ moduleIds = [] }) => moduleIds)
        .flatMap((id) => PACKAGE_FOLDER.exec(id)?.[0] ?? []);
      const folders = [...new Set(bundled)];
      const source = [...folders.map(packageIn), ...inlined]
        .map(noticeOf)
        .toSorted()
        .join(`\n${'-'.repeat(80)}\n\n`);
      this.emitFile({ type: 'asset', fileName: 'THIRD-PARTY-NOTICES.txt', source });
    },
  };
}

function packageIn(folder) {
  const read = (file) => readFileSync(join(folder, file), 'utf8');
  const { name, version } = JSON.parse(read('package.json'));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!licence) throw new Error(`${name} is bundled, but has no licence file`);
  return { name, version, licence: join(folder, licence) };
}

function noticeOf({ name, version, licence }) {
  return `${name} ${version}\n\n${readFileSync(licence, 'utf8').trim()}\n`;
}
