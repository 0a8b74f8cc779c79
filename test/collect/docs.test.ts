import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { audit } from '../../src/index.js';
import { ROOT } from '../support/cli.js';
import { scratch } from '../support/scratch.js';
import { billed, provider } from './provider.js';

test("the collector's example runs on the built package", async () => {
  const { url, ledger } = await provider();
  const folder = scratch();
  const log = join(folder, 'run.jsonl');
  const example = /```js\n(.*?)```/s
    .exec(readFileSync(join(ROOT, 'docs/how-to/collector.md'), 'utf8'))![1]
    .replace('fabric-usage/deepagents', join(ROOT, manifest.exports['./deepagents'].default))
    .replace('run.jsonl', log);
  writeFileSync(join(folder, 'example.mjs'), example);
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));

  vi.stubEnv('ANTHROPIC_API_URL', url).stubEnv('ANTHROPIC_BASE_URL', url);
  vi.stubEnv('ANTHROPIC_API_KEY', 'none');
  const print = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => void (vi.unstubAllEnvs(), print.mockRestore()));
  await import(join(folder, 'example.mjs'));

  expect(print).toHaveBeenCalledExactlyOnceWith(billed(ledger).total_tokens);
  expect((await audit({ paths: [log] })).totals).toMatchObject({ ...billed(ledger), requests: 1 });
});
