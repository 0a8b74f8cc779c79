/** Gemini CLI reads `GOOGLE_GEMINI_BASE_URL`, which the meter sets anyway, when it has an API key. */
import { dirname, join } from 'node:path';
import { asObject, asString, parseJson, type JsonObject } from '../../json.js';
import type { Launch, LaunchChanges } from '../meter-setup.js';

export const commands = ['gemini', 'gemini-cli'];

const API_KEY = 'gemini-api-key';
const SYSTEM_FOLDERS: Partial<Record<string, string>> = {
  darwin: '/Library/Application Support/GeminiCli',
  win32: 'C:\\ProgramData\\gemini-cli',
};

export function prepare(launch: Launch): LaunchChanges {
  const { env, home, cwd } = launch;
  // Settings can have comments.
  const read = (path: string): JsonObject =>
    asObject(
      parseJson(
        launch.readFile(path)?.replace(/("(?:\\.|[^"\\])*")|\/\/.*|\/\*[^]*?\*\//g, '$1') ?? '',
      ),
    );
  const system =
    env.GEMINI_CLI_SYSTEM_SETTINGS_PATH ||
    join(SYSTEM_FOLDERS[process.platform] ?? '/etc/gemini-cli', 'settings.json');
  const defaults = read(
    env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(system), 'system-defaults.json'),
  );
  const own = [cwd, env.GEMINI_CLI_HOME || home].map((it) =>
    read(join(it, '.gemini', 'settings.json')),
  );
  const selected = [read(system), ...own, defaults]
    .map((it) => asString(authIn(it).selectedType))
    .find(Boolean);

  const login = selected ?? loginFrom(env);
  if (login !== API_KEY && login !== 'gateway') {
    return {
      bypass: `Gemini CLI's login "${login}" goes around the meter: only an API key goes through it`,
    };
  }
  if (selected) return {};
  // With a base URL and no login selected, it would take the meter for a gateway and refuse to run.
  const auth = { ...authIn(defaults), selectedType: API_KEY };
  const settings = JSON.stringify({
    ...defaults,
    security: { ...asObject(defaults.security), auth },
  });
  return {
    env: { GEMINI_CLI_SYSTEM_DEFAULTS_PATH: launch.writeScratchFile('defaults.json', settings) },
  };
}

function authIn({ security }: JsonObject): JsonObject {
  return asObject(asObject(security).auth);
}

function loginFrom(env: NodeJS.ProcessEnv): string {
  if (env.GOOGLE_GENAI_USE_GCA === 'true') return 'oauth-personal';
  return env.GOOGLE_GENAI_USE_VERTEXAI === 'true' ? 'vertex-ai' : API_KEY;
}
