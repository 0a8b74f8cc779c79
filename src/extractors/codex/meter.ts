/**
 * Codex takes its provider's address from `config.toml`, and a `-c KEY=VALUE` argument outranks
 * that. The key is `openai_base_url` for its own provider, and `model_providers.ID.base_url` for one
 * that the user has defined.
 */
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { asObject, asString, type JsonObject } from '../../json.js';
import { lastValueOf, optionsIn, valuesOf } from '../meter-setup.js';
import type { Launch, LaunchChanges, Route } from '../meter-setup.js';

export const commands = ['codex'];

const CHATGPT_BACKEND = 'https://chatgpt.com/backend-api/codex';
/** The route to `OPENAI_BASE_URL`, which the meter honours for an API key though Codex ignores it. */
const KEY_ONLY_ROUTE = 'openai-key';

/** With no address in its settings, Codex sends a ChatGPT login to a backend of its own. */
export function reroute({ name, upstream }: Route, headers: JsonObject): string | undefined {
  const isDefault = upstream.host === 'api.openai.com' || name === KEY_ONLY_ROUTE;
  return isDefault && headers['chatgpt-account-id'] ? CHATGPT_BACKEND : undefined;
}

export function prepare(launch: Launch): LaunchChanges {
  const { args } = launch;
  const elsewhere = ['--oss', '--remote', '--cloud'].find((name) => optionsIn(args).includes(name));
  if (elsewhere) return { bypass: `${elsewhere} sends Codex's requests around the meter` };

  const setting = settingsOf(launch);
  const provider = setting('model_provider') ?? 'openai';
  const key = provider === 'openai' ? 'openai_base_url' : `model_providers.${provider}.base_url`;
  const given = setting(key);
  if (provider !== 'openai' && (given === undefined || provider.includes('.'))) {
    return { bypass: `Codex's provider "${provider}" has no base_url that the meter can replace` };
  }
  const url = given === undefined ? defaultRoute(launch) : launch.route('openai', given);
  // Codex keeps the last value of a key, and drops a `-c` before a subcommand if one follows it.
  const at = valuesOf(args, '-c', '--config').at(-1)?.end ?? 0;
  return { args: args.toSpliced(at, 0, '-c', `${key}=${JSON.stringify(url)}`) };
}

function defaultRoute(launch: Launch): string {
  const url = launch.route('openai');
  const variable = launch.env.OPENAI_BASE_URL;
  const isFromVariable =
    variable && URL.canParse(variable) && launch.upstreamOf(url)?.href === new URL(variable).href;
  return isFromVariable ? launch.route(KEY_ONLY_ROUTE, variable) : url;
}

/** Looks a dotted key up in the arguments, then the profile, then the user's and the system's file. */
function settingsOf({ args, env, home, readFile }: Launch): (key: string) => string | undefined {
  const folder = env.CODEX_HOME || join(home, '.codex');
  const read = (path: string): JsonObject => parseToml(readFile(path) ?? '') ?? {};
  const overrides = valuesOf(args, '-c', '--config').map(({ value }) => {
    // A value that is not TOML is plain text.
    const quoted = value.replace(/=(.*)/s, (_, text: string) => `=${JSON.stringify(text.trim())}`);
    return parseToml(value) ?? parseToml(quoted) ?? {};
  });
  const own = read(join(folder, 'config.toml'));
  const profile = lastValueOf(args, '-p', '--profile') ?? asString(own.profile);
  const ofProfile = profile
    ? [read(join(folder, `${profile}.config.toml`)), asObject(own.profiles)[profile]]
    : [];
  const ofUser = optionsIn(args).includes('--ignore-user-config') ? [] : [...ofProfile, own];
  const layers = [...overrides.toReversed(), ...ofUser, read('/etc/codex/config.toml')];
  return (key) =>
    layers
      .map((layer) => asString(key.split('.').reduce((it, name) => asObject(it)[name], layer)))
      .find((value) => value !== undefined);
}

function parseToml(text: string): JsonObject | undefined {
  try {
    return parse(text, { integersAsBigInt: 'asNeeded' });
  } catch {
    return undefined;
  }
}
