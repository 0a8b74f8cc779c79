import { join } from 'node:path';
import type { Gap } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { claudeCompanions } from './companions.js';
import type { ClaudeFacts } from './facts.js';
import { claudeGaps } from './gaps.js';
import { linkClaude } from './link.js';
import { ClaudeScanner, isClaudeRecord } from './scanner.js';

export const claudeCode: Extractor<ClaudeFacts> = {
  name: 'claude-code',
  gaps: claudeGaps,
  recognises: isClaudeRecord,
  scanner: (path) => new ClaudeScanner(path),
  link: linkClaude,
  judgeDamage,
  companions: claudeCompanions,
  defaultPaths: (env, home) => [join(env.CLAUDE_CONFIG_DIR || join(home, '.claude'), 'projects')],
  meter: () => import('./meter.js'),
  sideFiles: /(?:(?:^|\/)(?:history\.jsonl|journal\.jsonl|sessions-index\.json)|\.meta\.json)$/,
  payloadFiles: /(?:^|\/)tool-results\//,
};

function judgeDamage(damage: Gap, { streams }: ClaudeFacts): Gap | undefined {
  if (streams.length > 0) return ignoreStrayText(damage);
  return damage.code.startsWith('torn_') ? claudeGaps.at('torn_line', damage) : damage;
}
