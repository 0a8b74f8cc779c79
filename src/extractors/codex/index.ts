/**
 * OpenAI Codex CLI: https://github.com/openai/codex
 *
 * Codex keeps one log for each thread, called a rollout, in `~/.codex/sessions/YYYY/MM/DD/`. From
 * 0.153 each response has a record there:
 *
 *     {"timestamp":"2027-01-02T14:54:07.471Z","ordinal":10,"type":"token_usage_record",
 *      "payload":{"response_id":"resp_3e1c…","model":"gpt-5.5","usage":{"input_tokens":16527,
 *      "cached_input_tokens":4907,"cache_write_input_tokens":1173,"output_tokens":1683}}}
 *
 * Older rollouts have only a running total (running-total.ts). What Codex prints as it works is
 * read too (scan-stream.ts, scan-app-server.ts), but counts only for a thread whose rollout is absent.
 */
import { join } from 'node:path';
import type { Gap } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';
import { fileGaps, ignoreStrayText } from '../file-gaps.js';
import { companions, SESSION_FOLDERS } from './companions.js';
import { codexGaps } from './gaps.js';
import { link } from './link.js';
import { isCodexRecord, line, type Line } from './records.js';
import { CodexScanner, type CodexFacts } from './scan.js';

export const codex: Extractor<CodexFacts, Line> = {
  name: 'codex',
  title: 'Codex',
  gaps: codexGaps,
  fields: line,
  recognises: isCodexRecord,
  scanner: (path) => new CodexScanner(path),
  link,
  judgeDamage,
  companions,
  defaultPaths: (env, home) =>
    SESSION_FOLDERS.map((folder) => join(env.CODEX_HOME || join(home, '.codex'), folder)),
  meter: () => import('./meter.js'),
  sideFiles: /(?:^|\/)(?:history\.jsonl|session_index\.jsonl|\w+_\d+\.sqlite)$/,
};

/** Codex writes no plain text to a rollout, so there it is the rest of a broken line. */
function judgeDamage(damage: Gap, { streams }: CodexFacts): Gap | undefined {
  if (streams.length > 0) return ignoreStrayText(damage);
  return damage.code === 'stray_text' ? fileGaps.at('torn_line', damage) : damage;
}
