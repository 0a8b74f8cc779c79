/**
 * Gemini CLI: https://github.com/google-gemini/gemini-cli
 *
 * It keeps a log for each session and each subagent in `~/.gemini/tmp/PROJECT/chats/`. A reply there
 * counts thinking apart from `output`, and a web tool's prompt (`tool`) apart from `input`:
 *
 *     {"id":"819ea80c-…","timestamp":"2027-01-04T15:30:44.886Z","type":"gemini","model":"gemini-2.5-pro",
 *      "tokens":{"input":20042,"output":700,"cached":2661,"thoughts":332,"tool":0,"total":21074}}
 *
 * A log lacks side calls. The sums that a headless run prints have them, and so has telemetry.
 */
import { basename, dirname, join } from 'node:path';
import type { Extractor, ScannedFile, Surroundings } from '../extractor.js';
import { strayTextAllowedIn } from '../forms.js';
import { geminiGaps } from './gaps.js';
import { link } from './link.js';
import { line, type GeminiPart, type Line } from './records.js';
import { scanning } from './scan.js';

export const gemini: Extractor<GeminiPart[], Line> = {
  name: 'gemini',
  title: 'Gemini CLI',
  gaps: geminiGaps,
  fields: line,
  ...scanning,
  link,
  judgeDamage: strayTextAllowedIn('printed'),
  companions,
  // The macOS sandbox keeps its files in `.cache`.
  defaultPaths: (env, home, { folders }) =>
    [env.GEMINI_CLI_HOME || home, join(home, '.cache')]
      .flatMap((root) => folders(join(root, '.gemini', 'tmp')))
      .map((project) => join(project, 'chats')),
  meter: () => import('./meter.js'),
  sideFiles: /(?:^|\/)(?:\.project_root$|\.gemini\/(?!tmp\/[^/]+\/chats\/))/,
  payloadFiles:
    /(?:^|\/)\.gemini\/(?:oauth_creds\.json|tmp\/[^/]+\/(?:tool-outputs|checkpoints)\/)/,
};

/** A session's log is `session-TIME-<start of its id>`, and a subagent's `<session id>/<its id>`. */
function companions(files: readonly ScannedFile<GeminiPart[]>[], { list }: Surroundings): string[] {
  return files.flatMap(({ path, facts }) => {
    const chats = [dirname(path), dirname(dirname(path))].find((it) => basename(it) === 'chats');
    const ids = facts.flatMap(({ sessionId, related = [] }) => [sessionId, ...related]);
    const names = new Set(
      ids.concat(basename(dirname(path))).flatMap((id) => [id, id.slice(0, 8)]),
    );
    return list(chats ?? dirname(path), chats !== undefined).filter((other) =>
      names.has(/^(?:session-.*-)?(.*)\.jsonl?$/.exec(basename(other))?.[1] ?? ''),
    );
  });
}
