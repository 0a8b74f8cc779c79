/**
 * pi takes a provider's address from its own list and from `models.json`, and from no variable. An
 * extension outranks both, so the meter writes one and names it with `-e`.
 */
import { dirname, join } from 'node:path';
import { asArray, asObject, asString, type JsonObject } from '../../json.js';
import { lastValueOf, parseSettings, type Launch, type LaunchChanges } from '../meter-setup.js';

export const commands = ['pi', 'pi-coding-agent'];

/** The built-in providers that speak an API which the meter reads. */
const BUILT_IN = {
  anthropic: 'https://api.anthropic.com',
  openai: 'https://api.openai.com/v1',
  google: 'https://generativelanguage.googleapis.com/v1beta',
};
const SUBCOMMANDS = ['install', 'remove', 'uninstall', 'update', 'list', 'config', 'auth'];

export function prepare(launch: Launch): LaunchChanges {
  const { args, env, home, cwd } = launch;
  if (SUBCOMMANDS.includes(args[0] ?? '')) return {};
  const folder = env.PI_CODING_AGENT_DIR || join(home, '.pi', 'agent');
  const read = (...path: string[]): JsonObject | undefined =>
    parseSettings(launch.readFile(join(...path)));
  const own = read(folder, 'models.json');
  // A guess could send a gateway's key to the public address.
  if (!own) return { bypass: "pi's models.json could not be read" };

  const upstreams = new Map<string, string>(Object.entries(BUILT_IN));
  for (const [name, provider] of Object.entries(asObject(own.providers))) {
    const { baseUrl, models } = asObject(provider);
    // One address would replace those that single models have.
    if (asArray(models).some((model) => asObject(model).baseUrl)) upstreams.delete(name);
    else if (typeof baseUrl === 'string') upstreams.set(name, baseUrl);
  }
  const lines = Array.from(upstreams, ([name, url]) => {
    const baseUrl =
      name === 'google' && url.endsWith('/v1beta')
        ? `${launch.route('gemini', dirname(url))}/v1beta`
        : launch.route(name, url);
    return `  pi.registerProvider(${JSON.stringify(name)}, ${JSON.stringify({ baseUrl })});\n`;
  });
  const extension = launch.writeScratchFile(
    'meter.js',
    `export default (pi) => {\n${lines.join('')}};\n`,
  );

  const settings = { ...read(folder, 'settings.json'), ...read(cwd, '.pi', 'settings.json') };
  const chosen =
    lastValueOf(args, '--provider') ??
    /^([^/]+)\//.exec(lastValueOf(args, '--model') ?? '')?.[1] ??
    asString(settings.defaultProvider);
  const sessions = lastValueOf(args, '--session-dir') ?? asString(settings.sessionDir);
  return {
    args: ['-e', extension, ...args],
    traces: sessions === undefined ? undefined : [sessions],
    bypass:
      chosen === undefined || upstreams.has(chosen)
        ? undefined
        : `pi's provider "${chosen}" has no single baseUrl in models.json that the meter can replace`,
  };
}
