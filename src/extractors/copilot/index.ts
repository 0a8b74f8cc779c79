/**
 * GitHub Copilot CLI: https://github.com/github/copilot-cli
 *
 * It keeps each session, with its subagents, in `~/.copilot/session-state/ID/events.jsonl`. From
 * 1.0.102 each call has a record there, whose input includes the cache and whose output reasoning:
 *
 *     {"type":"session.usage_record","id":"3ed21191-…","timestamp":"2027-01-04T15:33:12.835Z",
 *      "data":{"usage":{"model":"gpt-4.1","inputTokens":15926,"cacheReadTokens":1012,
 *      "cacheWriteTokens":0,"outputTokens":653,"reasoningTokens":46,"apiCallId":"chatcmpl-e496…"}}}
 *
 * Before that, only `session.shutdown` has input counts. Its database, its OpenTelemetry file and its
 * usage file repeat the log's calls. What `--output-format json` prints has no counts, but it alone
 * shows each failed attempt.
 */
import { dirname, join } from 'node:path';
import type { Extractor } from '../extractor.js';
import { strayTextAllowedIn } from '../forms.js';
import { copilotGaps } from './gaps.js';
import { link } from './link.js';
import { line, type CopilotPart, type Line } from './records.js';
import { scanning, scanStore } from './scan.js';

export const copilot: Extractor<CopilotPart[], Line> = {
  name: 'copilot',
  title: 'Copilot CLI',
  gaps: copilotGaps,
  fields: line,
  ...scanning,
  scanDatabase: scanStore,
  link,
  judgeDamage: strayTextAllowedIn('stream'),
  // A log does not bring the database, which would add every other session.
  companions: (files) =>
    files.flatMap(({ path, facts }) =>
      facts
        .filter(({ sessionId }) => /^[\w-]+$/.test(sessionId))
        .map(({ sessionId }) => join(dirname(path), 'session-state', sessionId, 'events.jsonl')),
    ),
  defaultPaths: (env, home) =>
    ['session-state', 'session-store.db'].map((name) =>
      join(env.COPILOT_HOME || join(home, '.copilot'), name),
    ),
  meter: () => import('./meter.js'),
  sideFiles:
    /(?:^|\/)(?:\.copilot\/(?!session-st)|session-state\/(?:.*\.lock$|[^/]+\/(?!events\.jsonl)))/,
  // A session's subfolders hold copies of the user's files.
  payloadFiles: /(?:^|\/)session-state\/[\da-f-]{36}\/(?:[^/]+\/|session\.db)/,
};
