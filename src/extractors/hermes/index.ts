/**
 * Hermes Agent: https://github.com/NousResearch/hermes-agent
 *
 * Hermes saves no call's usage, only running sums for each session, in `~/.hermes/state.db`. An
 * export has one session to a line:
 *
 *     {"id": "20270102_144520_8f74be", "source": "cli", "model": "gpt-5.4", "started_at": 1798901120.4,
 *      "input_tokens": 18526, "cache_read_tokens": 2789, "cache_write_tokens": 1354, "output_tokens": 1547,
 *      "api_call_count": 3, "messages": [{"role": "assistant", "finish_reason": "stop"}, …]}
 *
 * A sum cannot show what it lacks, so each is checked against its session's messages (checks.ts).
 */
import { join } from 'node:path';
import type { Extractor, Surroundings } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { hermesGaps } from './gaps.js';
import { link } from './link.js';
import { formOf, line, type Line } from './records.js';
import { scanDatabase } from './scan-database.js';
import { HermesScanner, type HermesFacts } from './scan.js';

export const hermes: Extractor<HermesFacts, Line> = {
  name: 'hermes',
  title: 'Hermes',
  gaps: hermesGaps,
  fields: line,
  recognises: (record) => formOf(record) !== undefined,
  scanner: (path) => new HermesScanner(path),
  scanDatabase,
  link,
  judgeDamage: (damage, { processes }) =>
    processes.some((it) => it.isStream) ? ignoreStrayText(damage) : damage,
  defaultPaths,
  sideFiles:
    /(?:^|\/)(?:sessions\/sessions\.json$|\.hermes\/(?:profiles\/[^/]+\/)?(?:cache|logs|memories|skills)\/)/,
  payloadFiles: /(?:^|\/)request_dump_[^/]+\.json$/,
};

/** Each profile is another home. The rest of a home holds caches, skills and Hermes's own source. */
function defaultPaths(
  env: NodeJS.ProcessEnv,
  userHome: string,
  surroundings: Surroundings,
): string[] {
  const usualHome =
    process.platform === 'win32'
      ? join(env.LOCALAPPDATA || join(userHome, 'AppData', 'Local'), 'hermes')
      : join(userHome, '.hermes');
  const home = env.HERMES_HOME?.trim() || usualHome;
  const homes = [home, ...surroundings.folders(join(home, 'profiles'))];
  return homes.flatMap((it) => [join(it, 'state.db'), join(it, 'sessions')]);
}
