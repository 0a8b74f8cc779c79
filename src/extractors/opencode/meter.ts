/**
 * OpenCode takes a provider's address from `provider.ID.options.baseURL` in its settings, and
 * settings in `OPENCODE_CONFIG_CONTENT` outrank those in files.
 */
import { dirname, join } from 'node:path';
import { asObject, asString, isObject } from '../../json.js';
import { lastValueOf, parseSettings, type Launch, type LaunchChanges } from '../meter-setup.js';
import { release, versionRank } from '../versions.js';

export const commands = ['opencode', 'opencode-ai', 'opencode2'];

/** The built-in providers whose API the meter reads: its name for each, and how addresses end. */
const BUILT_IN = new Map([
  ['anthropic', { route: 'anthropic', suffix: '/v1', key: 'ANTHROPIC_API_KEY' }],
  ['openai', { route: 'openai', suffix: '', key: 'OPENAI_API_KEY' }],
  ['google', { route: 'gemini', suffix: '/v1beta', key: 'GOOGLE_GENERATIVE_AI_API_KEY' }],
]);

export function prepare(launch: Launch): LaunchChanges {
  const { args, env } = launch;
  if (args.some((it) => /^(?:attach$|--attach|--server)/.test(it))) {
    return { bypass: 'a server that is already running sends its requests around the meter' };
  }
  const texts = [...settingsFiles(launch).map(launch.readFile), env.OPENCODE_CONFIG_CONTENT];
  const layers = texts.map(parseSettings);
  // A guess could send a gateway's key to the public address.
  if (!layers.every(isObject)) return { bypass: "OpenCode's settings could not be read" };

  const providers = layers.flatMap((it) =>
    Object.entries({ ...asObject(it.providers), ...asObject(it.provider) }),
  );
  const agents = layers.flatMap((it) => Object.values(asObject(it.agent)));
  const given = lastValueOf(args, '-m', '--model');
  const chosen = providerOf(given ?? layers.findLast((it) => it.model)?.model);
  const others = [...layers.map((it) => it.small_model), ...agents.map((it) => asObject(it).model)];
  // OpenCode offers any provider that its settings name, so one that is not in use stays unnamed.
  const withKeys = [...BUILT_IN].filter(([, { key }]) => env[key]).map(([name]) => name);
  const inUse = new Set([
    chosen,
    ...others.map(providerOf),
    ...providers.map(([name]) => name),
    ...withKeys,
  ]);

  const own = asObject(layers.at(-1));
  const provider = { ...asObject(own.provider) };
  const routed = new Set<string | undefined>();
  for (const name of inUse) {
    const stated = providers.filter(([id]) => id === name).map(([, it]) => baseUrlIn(it, env));
    const baseURL = name && routeOf(launch, name, stated.findLast(Boolean));
    if (!name || !baseURL) continue;
    const before = asObject(provider[name]);
    provider[name] = { ...before, options: { ...asObject(before.options), baseURL } };
    routed.add(name);
  }

  // 2.x hands its work to a background service, which keeps the settings that it was started with.
  const version = versionRank(/\d+\.\d+\.\d+/.exec(launch.outputOf(['--version']) ?? '')?.[0]);
  const needsOwnServer = (version ?? 0) >= release('2.0') && !args.includes('--standalone');
  return {
    args: needsOwnServer ? ['--standalone', ...args] : args,
    env: {
      OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...own, provider }),
      // 1.x reads this too, and unlike Anthropic's own SDK it expects the `/v1`.
      ...(!routed.has('anthropic') && { ANTHROPIC_BASE_URL: routeOf(launch, 'anthropic') }),
    },
    bypass:
      chosen === undefined || routed.has(chosen)
        ? undefined
        : `OpenCode's provider "${chosen}" has no baseURL that the meter can replace`,
  };
}

function routeOf(launch: Launch, name: string, stated?: string): string | undefined {
  const { route = name, suffix = '' } = BUILT_IN.get(name) ?? {};
  if (stated !== undefined) {
    if (!URL.canParse(stated)) return undefined;
    if (!suffix || !stated.endsWith(suffix)) return launch.route(route, stated);
    return launch.route(route, stated.slice(0, -suffix.length)) + suffix;
  }
  if (!BUILT_IN.has(name)) return undefined;
  const url = launch.route(route);
  return launch.upstreamOf(url)?.pathname.endsWith(suffix) ? url : url + suffix;
}

function providerOf(model: unknown): string | undefined {
  return asString(model)?.split('/')[0];
}

function baseUrlIn(provider: unknown, env: NodeJS.ProcessEnv): string | undefined {
  const { options, settings, api } = asObject(provider);
  const url = asString(asObject(options).baseURL ?? asObject(settings).baseURL ?? api);
  return url?.replace(/\{env:(\w+)\}/g, (_, name: string) => env[name] ?? '');
}

/** From the lowest rank to the highest. */
function settingsFiles({ env, home, cwd }: Launch): string[] {
  const inFolder = (it: string): string[] => [
    join(it, 'opencode.json'),
    join(it, 'opencode.jsonc'),
  ];
  const user = join(env.XDG_CONFIG_HOME || join(home, '.config'), 'opencode');
  const project = [cwd];
  for (let at = cwd; at !== dirname(at); at = dirname(at)) project.unshift(dirname(at));
  return [
    join(user, 'config.json'),
    ...inFolder(user),
    ...(env.OPENCODE_CONFIG ? [env.OPENCODE_CONFIG] : []),
    ...project.flatMap(inFolder),
    ...project.flatMap((it) => inFolder(join(it, '.opencode'))),
    ...(env.OPENCODE_CONFIG_DIR ? inFolder(env.OPENCODE_CONFIG_DIR) : []),
  ];
}
