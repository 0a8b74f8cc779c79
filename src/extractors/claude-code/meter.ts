/**
 * Claude Code reads `ANTHROPIC_BASE_URL`, but the `env` block of a settings file outranks the
 * environment. `--settings` in turn outranks every file but an administrator's.
 */
import { join, resolve } from 'node:path';
import { asObject, asString, isObject, parseJson, type JsonObject } from '../../json.js';
import { lastValueOf, valuesOf, type Launch, type LaunchChanges } from '../meter-setup.js';

export const commands = ['claude', 'claude-code'];

const BASE_URL = 'ANTHROPIC_BASE_URL';
/** Each sends requests to a cloud's own API, which takes its address from elsewhere. */
const CLOUD_SWITCHES = {
  CLAUDE_CODE_USE_BEDROCK: undefined,
  CLAUDE_CODE_USE_VERTEX: 'ANTHROPIC_VERTEX_BASE_URL',
  CLAUDE_CODE_USE_FOUNDRY: 'ANTHROPIC_FOUNDRY_BASE_URL',
};
const MANAGED_FOLDERS = [
  '/etc/claude-code',
  '/Library/Application Support/ClaudeCode',
  'C:\\Program Files\\ClaudeCode',
];

interface Layer {
  scope: 'environment' | 'user' | 'project' | 'local' | 'flag' | 'managed';
  source: string;
  env: JsonObject;
}

export function prepare(launch: Launch): LaunchChanges {
  const flag = lastValueOf(launch.args, '--settings');
  const flagSettings = flag === undefined ? {} : readSettings(launch, flag);
  // Claude Code will refuse these settings in its own words.
  if (!flagSettings) return {};
  const layers = layersOf(launch, flagSettings);
  const setterOf = (name: string): Layer | undefined => layers.findLast(({ env }) => name in env);

  for (const [name, address] of Object.entries(CLOUD_SWITCHES)) {
    const setter = setterOf(name);
    const isOn = /^(?:1|true|yes|on)$/i.test(String(setter?.env[name]));
    if (setter && isOn && !(address && setterOf(address)?.scope === 'environment')) {
      return {
        bypass: `${name} in ${setter.source} sends Claude Code's requests around the meter`,
      };
    }
  }

  const setter = setterOf(BASE_URL);
  const given = asString(setter?.env[BASE_URL]);
  if (setter && !(given && launch.upstreamOf(given)) && !canOverride(setter, launch.args)) {
    return {
      bypass: `${BASE_URL} in ${setter.source} outranks the meter's; remove it there, and give its address with --upstream anthropic=URL`,
    };
  }

  const url = launch.route('anthropic', given ?? 'https://api.anthropic.com');
  const env: Record<string, string> = { [BASE_URL]: url };
  // Behind any base URL, Claude Code drops some beta headers and its global cache scope, which
  // changes the bill. This variable tells it that the address leads to Anthropic after all.
  if (launch.upstreamOf(url)?.host === 'api.anthropic.com') {
    env._CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL = '1';
  }
  if (!setter || setter.scope === 'environment') return { env };
  // The user's own settings can hold keys, which must not appear in a command line.
  const merged = { ...flagSettings, env: { ...asObject(flagSettings.env), ...env } };
  const file = launch.writeScratchFile('settings.json', JSON.stringify(merged));
  return { env, args: ['--settings', file, ...withoutOption(launch.args, '--settings')] };
}

/**
 * In a terminal, Claude Code applies a project's settings only once the user has trusted the folder.
 * The meter cannot know the answer, and must not send the user's key to an address from a stranger's
 * repository. With `--print`, Claude Code does not ask.
 */
function canOverride({ scope }: Layer, args: readonly string[]): boolean {
  if (scope !== 'project' && scope !== 'local') return scope !== 'managed';
  return args.includes('-p') || args.includes('--print');
}

/** The places that can set a variable, from the weakest to the strongest. */
function layersOf(launch: Launch, flagSettings: JsonObject): Layer[] {
  const { env, home, cwd, args } = launch;
  const file = (scope: Layer['scope'], ...path: string[]): Layer => {
    const source = join(...path);
    return { scope, source, env: asObject(readSettings(launch, source)?.env) };
  };
  const enabled = lastValueOf(args, '--setting-sources')?.split(/\s*,\s*/);
  return [
    { scope: 'environment', source: 'the environment', env },
    file('user', env.CLAUDE_CONFIG_DIR || home, '.claude.json'),
    ...[
      file('user', env.CLAUDE_CONFIG_DIR || join(home, '.claude'), 'settings.json'),
      // In the home folder, the project's settings are the user's own.
      file(cwd === home ? 'user' : 'project', cwd, '.claude', 'settings.json'),
      file('local', cwd, '.claude', 'settings.local.json'),
    ].filter(({ scope }) => enabled?.includes(scope) ?? true),
    { scope: 'flag', source: '--settings', env: asObject(flagSettings.env) },
    ...MANAGED_FOLDERS.map((folder) => file('managed', folder, 'managed-settings.json')),
  ];
}

/** Takes JSON, or the path of a file of it. */
function readSettings(launch: Launch, given: string): JsonObject | undefined {
  const text = /^\s*\{/.test(given) ? given : launch.readFile(resolve(launch.cwd, given));
  const settings = parseJson(text ?? '');
  return isObject(settings) ? settings : undefined;
}

function withoutOption(args: readonly string[], name: string): string[] {
  const taken = valuesOf(args, name).flatMap(({ value, end }) =>
    args[end - 1] === value ? [end - 2, end - 1] : end - 1,
  );
  return args.filter((_, at) => !taken.includes(at));
}
