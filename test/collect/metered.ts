/** Runs the built CLI's meter around a small Node program, in a scratch folder that is also HOME. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { BIN } from '../support/cli.js';
import { scratch } from '../support/scratch.js';

const PRELUDE = `
  const { ANTHROPIC_BASE_URL: anthropic, OPENAI_BASE_URL: openai } = process.env;
  const send = (url, model = 'gpt-4.1') =>
    fetch(url, { method: 'POST', body: JSON.stringify({ model, stream: true }) });
  const post = (url, model) => send(url, model).then((it) => it.text());`;

export const node = (code: string) => [
  process.execPath,
  '--input-type=module',
  '-e',
  PRELUDE + code,
];

/** Every provider's variable names the scripted one, so that nothing can leave this machine. */
export const envFor = (url: string) => ({
  ANTHROPIC_BASE_URL: url,
  OPENAI_BASE_URL: url,
  GOOGLE_GEMINI_BASE_URL: url,
});

export function start(
  url: string,
  args: string[],
  { out = ['--out', 'run.jsonl'], env = {} } = {},
) {
  const cwd = scratch();
  const child = spawn(process.execPath, [BIN, 'meter', ...out, ...args], {
    cwd,
    env: { HOME: cwd, PATH: process.env.PATH, ...envFor(url), ...env },
    // A group of its own, which a test can signal as a shell would.
    detached: true,
  });
  const ended = Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]).then(
    ([[status], stdout, stderr]) => ({ status, stdout, stderr }),
  );
  return { child, ended, cwd, log: join(cwd, 'run.jsonl') };
}
