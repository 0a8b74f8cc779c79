// Cuts the declarations that tsc emits down to those that the package's entries need. The rest
// name Node's types and the bundled packages, which a user's project may not have.
import { readdirSync, readFileSync, rmSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseAst } from 'rolldown/parseAst';
import manifest from '../package.json' with { type: 'json' };

const FOLDER = 'dist/types';
const INLINE_IMPORT = /import\("(\.[^"]*)"\)\.(\w+)/g;

const files = new Map(
  readdirSync(FOLDER, { recursive: true })
    .filter((name) => name.endsWith('.d.ts'))
    .map((name) => resolve(FOLDER, name))
    .map((path) => [path, itemsOf(path)]),
);

/** A file's declarations, and each name that it imports or exports from another, one by one. */
function itemsOf(path) {
  const source = readFileSync(path, 'utf8');
  const { body } = parseAst(source, { lang: 'dts' });
  return body.flatMap((node, index) => {
    if (node.source) return node.specifiers.map((specifier) => linkOf(node, specifier, path));
    const declared = node.declaration ?? node;
    const code = source.slice(node.start, node.end);
    return {
      name: (declared.declarations?.[0] ?? declared).id?.name,
      text: source.slice(body[index - 1]?.end ?? 0, node.end).trim(),
      uses: [
        ...[...new Set(code.match(/\w+/g))].map((word) => [path, word]),
        ...[...code.matchAll(INLINE_IMPORT)].map(([, from, name]) => [fileOf(path, from), name]),
      ],
    };
  });
}

function linkOf({ source, exportKind }, { imported, local, exported }, path) {
  const [theirs, ours] = imported ? [imported.name, local.name] : [local.name, exported.name];
  const names = theirs === ours ? ours : `${theirs} as ${ours}`;
  const keyword = imported ? 'import' : exportKind === 'type' ? 'export type' : 'export';
  return {
    name: ours,
    text: `${keyword} { ${names} } from ${source.raw};`,
    uses: [[fileOf(path, source.value), theirs]],
  };
}

function fileOf(importer, specifier) {
  return resolve(dirname(importer), specifier.replace(/\.js$/, '.d.ts'));
}

const entries = Object.values(manifest.exports).flatMap(({ types }) => types ?? []);
const needed = new Set(entries.flatMap((entry) => files.get(resolve(entry))));
// A Set's iterator also visits what is added meanwhile.
for (const { uses } of needed) {
  for (const [path, name] of uses) {
    for (const item of files.get(path) ?? []) if (item.name === name) needed.add(item);
  }
}

rmSync(FOLDER, { recursive: true });
for (const [path, items] of files) {
  const kept = items.filter((item) => item.name && needed.has(item)).map(({ text }) => text);
  if (kept.length === 0) continue;
  mkdirSync(dirname(path), { recursive: true });
  // Without the empty export, a declaration file exports its private names too.
  writeFileSync(path, [...kept, 'export {};\n'].join('\n'));
}
