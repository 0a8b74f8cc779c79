import { join } from 'node:path';
import type { Gap } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';
import { fileGaps, ignoreStrayText } from '../file-gaps.js';
import { codexCompanions, SESSION_FOLDERS } from './companions.js';
import type { CodexFacts } from './facts.js';
import { codexGaps } from './gaps.js';
import { linkCodex } from './link.js';
import { CodexScanner, isCodexRecord } from './scanner.js';

export const codex: Extractor<CodexFacts> = {
  name: 'codex',
  gaps: codexGaps,
  recognises: isCodexRecord,
  scanner: (path) => new CodexScanner(path),
  link: linkCodex,
  judgeDamage,
  companions: codexCompanions,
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
