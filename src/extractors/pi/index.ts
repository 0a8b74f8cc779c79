/**
 * The pi coding agent: https://www.npmjs.com/package/@earendil-works/pi-coding-agent
 *
 * pi keeps one file for each session in `~/.pi/agent/sessions/`. After a header, its entries form a
 * tree, and every branch of it was billed:
 *
 *     {"type":"message","id":"d96f9c4c","parentId":"b23d70a0","timestamp":"2027-01-04T15:39:11.691Z",
 *      "message":{"role":"assistant","api":"openai-responses","provider":"openai","model":"gpt-5.4",
 *      "usage":{"input":14464,"output":1137,"cacheRead":3284,"cacheWrite":0,"totalTokens":18885}}}
 *
 * `pi --mode json` prints the same header, and then the events of one invocation. OpenClaw is built
 * on pi and saves the same entries.
 */
import { join } from 'node:path';
import type { Extractor, Surroundings } from '../extractor.js';
import { strayTextAllowedIn } from '../forms.js';
import { piGaps } from './gaps.js';
import { link } from './link.js';
import { line, type Line, type PiPart } from './records.js';
import { scanDatabase, scanning } from './scan.js';

export const pi: Extractor<PiPart[], Line> = {
  name: 'pi',
  title: 'pi',
  gaps: piGaps,
  fields: line,
  ...scanning,
  scanDatabase,
  link,
  judgeDamage: strayTextAllowedIn('stream'),
  defaultPaths,
  sideFiles: /(?:^|\/)\.openclaw\/.*(?:\/sessions\.json|\.trajectory\.jsonl)$/,
  meter: () => import('./meter.js'),
};

function defaultPaths(env: NodeJS.ProcessEnv, home: string, disk: Surroundings): string[] {
  const folder = env.PI_CODING_AGENT_DIR || join(home, '.pi', 'agent');
  const sessions = env.PI_CODING_AGENT_SESSION_DIR || join(folder, 'sessions');
  const ofOpenClaw = disk
    .folders(join(home, '.openclaw', 'agents'))
    .flatMap((agent) => [join(agent, 'sessions'), join(agent, 'agent', 'openclaw-agent.sqlite')]);
  return [sessions.replace(/^~(?=[/\\])/, () => home), ...ofOpenClaw];
}
