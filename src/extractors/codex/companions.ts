/** Finds the other files of a run when the user has named only some of them. */
import { basename, dirname, join, resolve } from 'node:path';
import { unique } from '../../collections.js';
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
  const rollouts = files.flatMap(({ facts }) => facts.rollouts);
  const own = new Set(rollouts.map(({ header }) => header.id));
  const related = new Set([
    ...rollouts.flatMap(({ header }) => [header.id, header.parentId]),
    ...rollouts.flatMap(({ mentions }) => mentions.map((it) => it.threadId)),
    ...files.flatMap(({ facts }) => facts.streams.map((it) => it.sessionId)),
  ]);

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
  const folders = unique(files.map(({ path }) => dirname(path)));
  return unique([
    ...unique(folders.flatMap(sessionTreesOf)).flatMap((tree) => surroundings.list(tree, true)),
    ...folders.flatMap((folder) => surroundings.list(folder)),
  ]);
}

/** If a folder lies in one of a Codex home's session folders, both of those. */
function sessionTreesOf(folder: string): string[] {
  for (let depth = 0; depth < MAX_DEPTH; depth++, folder = join(folder, '..')) {
    const isTop = SESSION_FOLDERS.includes(basename(resolve(folder)));
    if (isTop) return SESSION_FOLDERS.map((name) => join(folder, '..', name));
  }
  return [];
}
