/**
 * Claude Code and the Claude Agent SDK: https://github.com/anthropics/claude-code
 *
 * A session log has a line for each content block of a reply, and a summary when a process exits:
 *
 *     {"type":"assistant","sessionId":"b519…","parentUuid":"77c2…","requestRef":"0ff6…",
 *      "message":{"id":"msg_01…","model":"claude-sonnet-5-5","stop_reason":"end_turn",
 *                 "usage":{"input_tokens":899,"cache_read_input_tokens":16633,
 *                          "cache_creation_input_tokens":1419,"output_tokens":427}}}
 *     {"type":"cost-state","sessionId":"b519…","modelUsage":{"claude-sonnet-5-5":{"inputTokens":899,…}}}
 *
 * `claude -p` prints much the same as a stream, with `session_id`, and a `result` for a summary.
 *
 * Neither kind of record proves a total alone. Titles, compactions and other side calls have no
 * line, and a summary leaves out attempts that broke. So the summary gives the total, and the lines
 * itemise it and show whether anything broke.
 */
import { basename, dirname, join } from 'node:path';
import type { Gap } from '../../accounting/gaps.js';
import { groupBy } from '../../collections.js';
import type { Extractor, ScannedFile, Surroundings } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { claudeGaps } from './gaps.js';
import { linkClaude } from './link.js';
import { streamTypeOf } from './python-sdk.js';
import { isClaudeRecord, line, type Line } from './records.js';
import { ClaudeScanner, type ClaudeFacts } from './scan.js';

export const claudeCode: Extractor<ClaudeFacts, Line> = {
  name: 'claude-code',
  title: 'Claude Code',
  gaps: claudeGaps,
  fields: line,
  recognises: (record) => isClaudeRecord(record) || streamTypeOf(record) !== undefined,
  scanner: (path) => new ClaudeScanner(path),
  link: linkClaude,
  judgeDamage,
  companions,
  defaultPaths: (env, home, surroundings) => [
    join(env.CLAUDE_CONFIG_DIR || join(home, '.claude'), 'projects'),
    ...desktopProjects(env, home, surroundings),
  ],
  sideFiles: /(?:(?:^|\/)(?:history\.jsonl|journal\.jsonl|sessions-index\.json)|\.meta\.json)$/,
  payloadFiles: /(?:^|\/)tool-results\//,
  meter: () => import('./meter.js'),
};

/** A stream is captured output, so warnings from stderr can lie between its records. */
function judgeDamage(damage: Gap, { streams }: ClaudeFacts): Gap | undefined {
  if (streams.length > 0) return ignoreStrayText(damage);
  return damage.code.startsWith('torn_') ? claudeGaps.at('torn_line', damage) : damage;
}

/**
 * Claude Desktop gives each agent session a configuration folder of its own, at
 * `local-agent-mode-sessions/ACCOUNT/ORGANISATION/SESSION/.claude`, beside the user's documents.
 */
function desktopProjects(
  env: NodeJS.ProcessEnv,
  home: string,
  surroundings: Surroundings,
): string[] {
  const within = (folder: string, depth: number): string[] => [
    join(folder, '.claude', 'projects'),
    ...(depth > 0 ? surroundings.folders(folder) : []).flatMap((it) => within(it, depth - 1)),
  ];
  return [
    join(home, 'Library', 'Application Support'),
    env.APPDATA || join(home, 'AppData', 'Roaming'),
    env.XDG_CONFIG_HOME || join(home, '.config'),
  ]
    .flatMap((appData) =>
      surroundings.folders(join(appData, 'Claude', 'local-agent-mode-sessions')),
    )
    .flatMap((account) => within(account, 3));
}

const INSIDE_SESSION_FOLDER = /^(.*?)([^\\/]+)[\\/]subagents[\\/]/;
const COMPRESSIONS = ['', '.gz', '.zst'];

/** A session's main log and its `subagents/` folder, from either of them. */
async function companions(
  files: readonly ScannedFile<ClaudeFacts>[],
  surroundings: Surroundings,
): Promise<string[]> {
  const logs = files.flatMap(({ facts }) => facts.logs);
  const found: string[] = [];
  for (const [project, own] of groupBy(logs, ({ file }) => projectFolderOf(file))) {
    for (const { sessionId, agentId } of own) {
      // An id from a trace must not lead out of the folder.
      if (!/^[\w-]+$/.test(sessionId)) continue;
      found.push(join(project, sessionId, 'subagents'));
      if (agentId)
        found.push(...COMPRESSIONS.map((it) => join(project, `${sessionId}.jsonl${it}`)));
    }
    // Version 2.0 keeps subagents' logs beside the session's, and never names its warm-up ones.
    const sessionIds = new Set<unknown>(own.map((log) => log.sessionId));
    for (const path of surroundings.list(project)) {
      if (!basename(path).startsWith('agent-')) continue;
      if (sessionIds.has((await surroundings.firstRecord(path))?.sessionId)) found.push(path);
    }
  }
  return found;
}

function projectFolderOf(file: string): string {
  const inside = INSIDE_SESSION_FOLDER.exec(file);
  return inside ? inside[1] || '.' : dirname(file);
}
