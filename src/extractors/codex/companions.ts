/** Finds the other files of a run when the user has named only some of them. */
import { basename, dirname, join, resolve } from 'node:path';
import type { ScannedFile, Surroundings } from '../extractor.js';
import { line, readHeader } from './records.js';
import type { CodexFacts } from './scan.js';

export const SESSION_FOLDERS = ['sessions', 'archived_sessions'];
const ROLLOUT_NAME = /^rollout-.*?([0-9a-f]{8}-[0-9a-f-]{27})[_.].*$/;
/** A rollout lies in `sessions/YYYY/MM/DD/`. */
const MAX_DEPTH = 4;

/** The rollouts of the same threads, and of their parents and children, in the same tree. */
export async function companions(
  files: readonly ScannedFile<CodexFacts>[],
  surroundings: Surroundings,
): Promise<string[]> {
  const own = new Set<string>();
  const related = new Set<string | undefined>();
  for (const { header, mentions } of files.flatMap(({ facts }) => facts.rollouts)) {
    own.add(header.id);
    for (const id of [header.id, header.parentId]) related.add(id);
    for (const { threadId } of mentions) related.add(threadId);
  }
  for (const { threadId } of files.flatMap(({ facts }) => facts.streams)) related.add(threadId);

  const oldest = [...own].sort()[0];
  const found: string[] = [];
  for (const path of nearbyFiles(files, surroundings)) {
    const id = ROLLOUT_NAME.exec(basename(path))?.[1];
    if (id === undefined) continue;
    if (related.has(id)) found.push(path);
    // A parent does not name its reviewers, so their headers are read. Ids sort by time.
    else if (oldest !== undefined && id > oldest) {
      const first = line.from(await surroundings.firstRecord(path));
      const { parentId } = readHeader(first, path, () => id);
      if (parentId !== undefined && own.has(parentId)) found.push(path);
    }
  }
  return found;
}

function nearbyFiles(files: readonly { path: string }[], surroundings: Surroundings): string[] {
  const folders = new Set(files.map(({ path }) => dirname(path)));
  const homes = new Set([...folders].map(codexHomeOf));
  const trees = [...homes].flatMap((home) =>
    home ? SESSION_FOLDERS.map((it) => join(home, it)) : [],
  );
  return [
    ...new Set([
      ...trees.flatMap((tree) => surroundings.list(tree, true)),
      ...[...folders].flatMap((folder) => surroundings.list(folder)),
    ]),
  ];
}

function codexHomeOf(folder: string): string | undefined {
  for (let depth = 0; depth < MAX_DEPTH; depth++, folder = join(folder, '..')) {
    if (SESSION_FOLDERS.includes(basename(resolve(folder)))) return join(folder, '..');
  }
  return undefined;
}
