import { basename, dirname, join } from 'node:path';
import { groupBy } from '../../collections.js';
import type { ScannedFile, Surroundings } from '../extractor.js';
import type { ClaudeFacts } from './facts.js';

const INSIDE_SESSION_FOLDER = /^(.*?)([^\\/]+)[\\/]subagents[\\/]/;
const ARCHIVES = ['', '.gz', '.zst'];

/** A session's main log and its `subagents/` folder, from either of them. */
export async function claudeCompanions(
  files: readonly ScannedFile<ClaudeFacts>[],
  surroundings: Surroundings,
): Promise<string[]> {
  const threads = files.flatMap(({ facts }) => facts.threads);
  const companions: string[] = [];
  for (const [project, own] of groupBy(threads, ({ file }) => projectFolderOf(file))) {
    for (const { sessionId, agentId } of own) {
      // An id from a trace must not lead out of the folder.
      if (!/^[\w-]+$/.test(sessionId)) continue;
      companions.push(join(project, sessionId, 'subagents'));
      if (agentId)
        companions.push(...ARCHIVES.map((it) => join(project, `${sessionId}.jsonl${it}`)));
    }
    // Version 2.0 keeps subagents beside the session, and never names its warm-up ones.
    const sessionIds = new Set<unknown>(own.map((thread) => thread.sessionId));
    for (const path of surroundings.list(project)) {
      if (!basename(path).startsWith('agent-')) continue;
      if (sessionIds.has((await surroundings.firstRecord(path))?.sessionId)) companions.push(path);
    }
  }
  return companions;
}

function projectFolderOf(file: string): string {
  const inside = INSIDE_SESSION_FOLDER.exec(file);
  return inside ? inside[1] || '.' : dirname(file);
}
