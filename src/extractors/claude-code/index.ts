import { join } from 'node:path';
import type { Gap } from '../../accounting/gaps.js';
import type { Extractor, Surroundings } from '../extractor.js';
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
  meter: () => import('./meter.js'),
  defaultPaths: (env, home, surroundings) => [
    join(env.CLAUDE_CONFIG_DIR || join(home, '.claude'), 'projects'),
    ...desktopProjects(env, home, surroundings),
  ],
  sideFiles: /(?:(?:^|\/)(?:history\.jsonl|journal\.jsonl|sessions-index\.json)|\.meta\.json)$/,
  payloadFiles: /(?:^|\/)tool-results\//,
};

/**
 * Claude Desktop gives each agent session a configuration folder of its own, at
 * `local-agent-mode-sessions/ACCOUNT/ORGANISATION/SESSION/.claude`, among the user's documents.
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

function judgeDamage(damage: Gap, { streams }: ClaudeFacts): Gap | undefined {
  if (streams.length > 0) return ignoreStrayText(damage);
  return damage.code.startsWith('torn_') ? claudeGaps.at('torn_line', damage) : damage;
}
