/** How harnesses are pointed at the meter. Nothing is started, and no request is sent. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { prepare, ScratchFolder } from '../../src/collect/meter/launch.js';
import { meter } from '../../src/collect/meter/meter.js';
import { scratch } from '../support/scratch.js';

const METER = 'http://127.0.0.1:9';
const GATEWAY = 'http://gateway.test/v1';

/** `files` lie in the home folder, and the working folder is its `project`. */
async function launch(line: string, files = {}, env = {}, upstreams: string[] = []) {
  const home = scratch(files);
  const cwd = vi.spyOn(process, 'cwd').mockReturnValue(join(home, 'project'));
  const folder = new ScratchFolder();
  onTestFinished(() => void (folder.remove(), cwd.mockRestore()));
  const command = { words: line.split(' '), env: { HOME: home, ...env } };
  const prepared = await prepare(command, { meterUrl: METER, upstreams, scratch: folder });
  const hostOf = (url = '', headers = {}) =>
    prepared.routes.targetOf(new URL(url).pathname, headers)?.upstream.host;
  return { ...prepared, home, hostOf };
}

describe('Claude Code', () => {
  const FIRST_PARTY = '_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL';
  const settings = JSON.stringify({ env: { ANTHROPIC_BASE_URL: GATEWAY } });

  test('keeps its arguments, and is told when the upstream is Anthropic', async () => {
    const { words, env, traces, home } = await launch('claude -p hello');
    expect(words).toEqual(['claude', '-p', 'hello']);
    expect(env).toMatchObject({ ANTHROPIC_BASE_URL: `${METER}/anthropic`, [FIRST_PARTY]: '1' });
    expect(traces).toContain(join(home, '.claude/projects'));
    const viaGateway = await launch('claude', {}, {}, [`anthropic=${GATEWAY}`]);
    expect(viaGateway.env).not.toHaveProperty(FIRST_PARTY);
  });

  test.each(['.claude/settings.json', 'project/.claude/settings.local.json'])(
    'an address in %s is overridden and becomes the upstream',
    async (file) => {
      const line = 'claude -p hello --settings {"model":"a","env":{"KEY":"secret"}}';
      const { words, hostOf } = await launch(line, { [file]: `\uFEFF${settings}` });
      expect(words).toEqual(['claude', '--settings', expect.any(String), '-p', 'hello']);
      const merged = JSON.parse(readFileSync(words[2], 'utf8'));
      expect(merged).toEqual({
        model: 'a',
        env: { KEY: 'secret', ANTHROPIC_BASE_URL: expect.any(String) },
      });
      expect(hostOf(merged.env.ANTHROPIC_BASE_URL)).toBe('gateway.test');
    },
  );

  test('an address from a folder that may not be trusted is named, and gets no route', async () => {
    const files = { 'project/.claude/settings.json': settings };
    const { bypass, env, hostOf } = await launch('claude', files);
    expect(bypass).toMatch(/^ANTHROPIC_BASE_URL in .*project.\.claude.settings\.json outranks/);
    expect(hostOf(env.ANTHROPIC_BASE_URL)).toBe('api.anthropic.com');
    expect((await launch('claude --setting-sources user', files)).bypass).toBeUndefined();
  });

  test('is not started under a cap that it would go around', async () => {
    const home = scratch();
    const env = { HOME: home, CLAUDE_CODE_USE_BEDROCK: '1' };
    const run = meter(
      { words: [join(home, 'claude')], env },
      { maxTokens: 5, out: join(home, 'log') },
    );
    await expect(run).rejects.toThrow(/^the cap could not hold: CLAUDE_CODE_USE_BEDROCK in/);
  });

  test('is found behind other commands, and what they set is taken over', async () => {
    const line = `timeout 5m env ANTHROPIC_BASE_URL=${GATEWAY} npx -y @anthropic-ai/claude-code@2`;
    const { words, hostOf } = await launch(line);
    expect(hostOf(words[3].split('=')[1])).toBe('gateway.test');
    expect((await launch('python claude')).traces).toEqual([]);
  });
});

describe('Codex', () => {
  const LOGIN = { 'chatgpt-account-id': 'account' };
  const PROVIDER = `[model_providers.own]\nbase_url = "${GATEWAY}"\n`;
  const overrideIn = (words: readonly string[]) => {
    const [key, url] = words[words.lastIndexOf('-c') + 1].split('=');
    return { key, url: url.replaceAll('"', '') };
  };

  test.each([
    ['codex exec hello', {}, 'openai_base_url', 'api.openai.com'],
    [`codex exec -c openai_base_url=${GATEWAY} hello`, {}, 'openai_base_url', 'gateway.test'],
    [
      'codex',
      { '.codex/config.toml': `openai_base_url = '${GATEWAY}'` },
      'openai_base_url',
      'gateway.test',
    ],
    [
      'codex',
      { '.codex/config.toml': `model_provider = "own"\n${PROVIDER}` },
      'model_providers.own.base_url',
      'gateway.test',
    ],
    [
      'codex --config=model_provider=own',
      { '.codex/config.toml': PROVIDER },
      'model_providers.own.base_url',
      'gateway.test',
    ],
    [
      'codex -p work',
      { '.codex/config.toml': PROVIDER, '.codex/work.config.toml': 'model_provider = "own"' },
      'model_providers.own.base_url',
      'gateway.test',
    ],
  ])('%s with %j gets %s', async (line, files, key, host) => {
    const { words, hostOf } = await launch(line, files);
    expect(overrideIn(words).key).toBe(key);
    expect(hostOf(overrideIn(words).url)).toBe(host);
  });

  test.each([
    ['codex exec', {}, 'api.openai.com', 'chatgpt.com'],
    ['codex exec', { OPENAI_BASE_URL: GATEWAY }, 'gateway.test', 'chatgpt.com'],
    ['codex exec -c openai_base_url={meter}/openai', {}, 'api.openai.com', 'chatgpt.com'],
    ['script -c openai_base_url={meter}/openai', {}, 'api.openai.com', 'chatgpt.com'],
    [`codex -c openai_base_url=${GATEWAY}`, {}, 'gateway.test', 'gateway.test'],
  ])('%s with %j sends a key to %s, and a login to %s', async (line, env, ...hosts) => {
    const { words, hostOf } = await launch(line, {}, env);
    const { url } = overrideIn(words);
    expect([hostOf(url), hostOf(url, LOGIN)]).toEqual(hosts);
  });

  test('a provider that cannot be redirected is named', async () => {
    expect((await launch('codex -c model_provider=ollama')).bypass).toMatch(/"ollama"/);
  });
});

describe('Gemini CLI', () => {
  const login = (type: string) => ({
    '.gemini/settings.json': `{\n// "selectedType": "gateway"\n"security": {"auth": {"selectedType": "${type}"}}}`,
  });

  test('with an API key needs only the variable', async () => {
    const { env, traces, home, bypass } = await launch('gemini -p hello', login('gemini-api-key'));
    expect([env.GOOGLE_GEMINI_BASE_URL, bypass]).toEqual([`${METER}/gemini`, undefined]);
    expect(traces).toEqual([join(home, '.gemini/tmp')]);
  });

  test('names the setting when another login, or none, is selected', async () => {
    expect((await launch('gemini', login('oauth-personal'))).bypass).toMatch(/"oauth-personal"/);
    expect((await launch('gemini')).bypass).toMatch(/security\.auth\.selectedType/);
  });
});

describe('Copilot CLI', () => {
  test.each(['openai', 'anthropic', 'azure'])(
    'its %s provider becomes the upstream',
    async (type) => {
      const given = { COPILOT_PROVIDER_TYPE: type, COPILOT_PROVIDER_BASE_URL: GATEWAY };
      const { env, hostOf } = await launch('copilot -p hello', {}, given);
      expect(env.COPILOT_PROVIDER_BASE_URL).toContain(METER);
      expect(hostOf(env.COPILOT_PROVIDER_BASE_URL)).toBe('gateway.test');
    },
  );

  test("says that GitHub's own models go around the meter", async () => {
    expect((await launch('copilot')).bypass).toMatch(/COPILOT_PROVIDER_BASE_URL/);
  });
});

describe('a command behind env or timeout', () => {
  test.each(['OPENAI_BASE_URL', 'ANTHROPIC_API_URL'])('has its %s taken over', async (name) => {
    const { words, hostOf } = await launch(`env ${name}=${GATEWAY} python agent.py`);
    expect(words).toEqual([
      'env',
      expect.stringContaining(`${name}=${METER}/`),
      'python',
      'agent.py',
    ]);
    expect(hostOf(words[1].split('=')[1])).toBe('gateway.test');
  });

  test('keeps a variable that already leads to the meter', async () => {
    const { words } = await launch('env OPENAI_BASE_URL={meter}/own agent', {}, {}, [
      `own=${GATEWAY}`,
    ]);
    expect(words).toEqual(['env', `OPENAI_BASE_URL=${METER}/own`, 'agent']);
  });

  test.each(['env -u OPENAI_API_KEY', 'timeout -s KILL 600', 'npx -s', 'env -i'])(
    'is still known after %s',
    async (starter) => {
      const { words, bypass } = await launch(`${starter} codex exec hello`);
      expect(words).toContain(`openai_base_url="${METER}/openai"`);
      expect(bypass).toBeUndefined();
    },
  );

  test.each(['env -i agent', 'env -i claude', 'env -u ANTHROPIC_BASE_URL claude'])(
    'is known to go around the meter: %s',
    async (line) => expect((await launch(line)).bypass).toMatch(/^env removes the meter's address/),
  );

  test('may drop a variable that it does not need', async () =>
    expect((await launch('env -u GOOGLE_GEMINI_BASE_URL agent')).bypass).toBeUndefined());
});
