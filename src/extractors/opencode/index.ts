/**
 * OpenCode: https://github.com/anomalyco/opencode
 *
 * OpenCode keeps sessions, their messages and the messages' parts in `opencode.db`, and up to 1.1
 * in a tree of small files. An export has one session. In 1.x each request ends in a part:
 *
 *     {"id":"prt_2e153f4d…","sessionID":"ses_d1eac395…","messageID":"msg_2e153dd2…","type":"step-finish",
 *      "tokens":{"total":21043,"input":17363,"output":479,"reasoning":0,"cache":{"write":521,"read":2680}}}
 *
 * In 2.x each request is a message with the same `tokens`, and the session has counters that also
 * hold its title and its undone replies. `opencode run --format json` prints parts in both.
 */
import { basename, dirname, join, resolve } from 'node:path';
import { asObject } from '../../json.js';
import type { Extractor, ScannedFile, Surroundings } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { openCodeGaps } from './gaps.js';
import { link } from './link.js';
import { line, type Line, type OpenCodePart } from './records.js';
import { scanDatabase, scanning } from './scan.js';

export const openCode: Extractor<OpenCodePart[], Line> = {
  name: 'opencode',
  title: 'OpenCode',
  gaps: openCodeGaps,
  fields: line,
  ...scanning,
  scanDatabase,
  link,
  judgeDamage: ignoreStrayText,
  companions,
  defaultPaths,
  sideFiles: /(?:^|\/)storage\/(?:project|session_diff|session_share|todo|permission)\//,
  payloadFiles:
    /(?:^|\/)(?:opencode\/(?:mcp-)?auth\.json$|share\/opencode\/(?:tool-output|snapshot)\/)/,
  meter: () => import('./meter.js'),
};

function defaultPaths(env: NodeJS.ProcessEnv, home: string, disk: Surroundings): string[] {
  const folder = join(env.XDG_DATA_HOME || join(home, '.local', 'share'), 'opencode');
  const databases = disk.list(folder).filter((it) => /^opencode(?:-.+)?\.db$/.test(basename(it)));
  return [
    resolve(folder, env.OPENCODE_DB || 'opencode.db'),
    ...databases,
    ...['session', 'message', 'part'].map((kind) => join(folder, 'storage', kind)),
  ];
}

/** The rest of a session in the storage tree, and the exports of its relatives beside an export. */
async function companions(
  files: readonly ScannedFile<OpenCodePart[]>[],
  disk: Surroundings,
): Promise<string[]> {
  const found: string[] = [];
  for (const { path, facts } of files) {
    if (!path.endsWith('.json')) continue;
    const storage = dirname(dirname(dirname(path)));
    const isStored = basename(storage) === 'storage';
    for (const { sessionId: id, related = [], messages = [], steps = [] } of facts) {
      const relatives = related.concat(steps.flatMap(({ child }) => child ?? []));
      if (isStored) {
        const sessions = new Set([id, ...relatives].map((it) => `${it}.json`));
        found.push(
          ...disk.list(join(storage, 'session'), true).filter((it) => sessions.has(basename(it))),
          join(storage, 'message', basename(id)),
          ...messages.map((it) => join(storage, 'part', basename(it.id))),
        );
      } else if (relatives.length > 0) {
        for (const other of disk.list(dirname(path)).filter((it) => it.endsWith('.json'))) {
          const exported = asObject((await disk.firstRecord(other))?.info).id;
          if (relatives.some((it) => it === exported)) found.push(other);
        }
      }
    }
  }
  return found;
}
