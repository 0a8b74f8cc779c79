/** How OpenCode and pi are pointed at the meter. No request is sent. */
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { prepare, ScratchFolder } from '../../src/collect/meter/launch.js';
import { scratch } from '../support/scratch.js';

const GATEWAY = 'http://gateway.test/v1';

/** The harness is a script that only prints its version. */
async function launch(line: string, files = {}, env = {}, version = '1.19.5') {
  const [name = '', ...args] = line.split(' ');
  const home = scratch({ ...files, [name]: `#!/bin/sh\necho ${version}\n` });
  chmodSync(join(home, name), 0o755);
  const folder = new ScratchFolder();
  onTestFinished(() => folder.remove());
  const command = { words: [join(home, name), ...args], env: { HOME: home, ...env } };
  const prepared = await prepare(command, {
    meterUrl: 'http://127.0.0.1:9',
    upstreams: [],
    scratch: folder,
  });
  const hostOf = (url = '') => prepared.routes.targetOf(new URL(url).pathname, {})?.upstream.host;
  return { ...prepared, args: prepared.words.slice(1), home, hostOf };
}

describe('OpenCode', () => {
  const SETTINGS = '.config/opencode/opencode.jsonc';

  test('each provider in use keeps its upstream, and the rest of its settings', async () => {
    const file = '{ // mine\n"provider": {"own": {"options": {"baseURL": "{env:URL}",},},}}';
    const given = { theme: 'dark', provider: { own: { options: { timeout: 5 } } } };
    const { env, hostOf, bypass, traces, home } = await launch(
      'opencode run -m anthropic/a',
      { [SETTINGS]: file },
      { URL: GATEWAY, OPENCODE_CONFIG_CONTENT: JSON.stringify(given) },
    );
    const settings = JSON.parse(env.OPENCODE_CONFIG_CONTENT!);
    const { own, anthropic, ...unused } = settings.provider;
    expect(settings).toMatchObject(given);
    expect(hostOf(own.options.baseURL)).toBe('gateway.test');
    expect(hostOf(anthropic.options.baseURL)).toBe('api.anthropic.com');
    expect(anthropic.options.baseURL).toMatch(/\/v1$/);
    expect([unused, bypass]).toEqual([{}, undefined]);
    expect(traces).toContain(join(home, '.local/share/opencode/opencode.db'));
  });

  test.skipIf(process.platform === 'win32')('only 2.x is told to run its own server', async () => {
    expect((await launch('opencode run')).args).toEqual(['run']);
    expect((await launch('opencode run', {}, {}, 'v2.2.5')).args).toEqual(['--standalone', 'run']);
  });

  test.each([
    ['opencode run -m amazon-bedrock/a', {}, 'amazon-bedrock'],
    ['opencode run --attach URL', {}, 'already running'],
    ['opencode run', { [SETTINGS]: '{' }, 'could not be read'],
  ])('%s with %j is named as a way around the meter', async (line, files, words) => {
    expect((await launch(line, files)).bypass).toContain(words);
  });
});

describe('pi', () => {
  test('an extension gives each provider a route to its own address', async () => {
    const models = JSON.stringify({ providers: { own: { baseUrl: GATEWAY } } });
    const { args, hostOf, bypass, traces, home } = await launch('pi --model own/a', {
      '.pi/agent/models.json': models,
    });
    expect(args).toEqual(['-e', expect.any(String), '--model', 'own/a']);
    const calls = readFileSync(args[1]!, 'utf8').matchAll(/\("(\w+)", \{"baseUrl":"(.+)"\}\)/g);
    expect(Object.fromEntries(Array.from(calls, ([, name, url]) => [name, hostOf(url)]))).toEqual({
      anthropic: 'api.anthropic.com',
      openai: 'api.openai.com',
      google: 'generativelanguage.googleapis.com',
      own: 'gateway.test',
    });
    expect([bypass, traces]).toEqual([undefined, [join(home, '.pi/agent/sessions')]]);
  });

  test('a models.json with comments keeps its gateway, and one that is broken is not guessed at', async () => {
    const models = `{ // mine\n"providers": {"anthropic": {"baseUrl": "${GATEWAY}",},}}`;
    const { args, hostOf } = await launch('pi', { '.pi/agent/models.json': models });
    const [, url] = /"anthropic", \{"baseUrl":"(.+)"/.exec(readFileSync(args[1]!, 'utf8'))!;
    expect(hostOf(url)).toBe('gateway.test');
    const broken = await launch('pi', { '.pi/agent/models.json': '{' });
    expect([broken.args, broken.bypass]).toEqual([[], "pi's models.json could not be read"]);
  });

  test('a provider with no known address is named', async () => {
    expect((await launch('pi --provider amazon-bedrock')).bypass).toContain('amazon-bedrock');
  });
});
