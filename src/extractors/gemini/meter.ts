/** With an API key, Gemini CLI reads `GOOGLE_GEMINI_BASE_URL`, which the meter sets for any command. */
import { join } from 'node:path';
import type { Launch, LaunchChanges } from '../meter-setup.js';

export const commands = ['gemini', 'gemini-cli'];

const SYSTEM_FOLDERS = [
  '/etc/gemini-cli',
  '/Library/Application Support/GeminiCli',
  'C:\\ProgramData\\gemini-cli',
];
/** Settings can have comments, so they are searched and not parsed. */
const LOGIN = /^(?!\s*\/\/).*"(?:selectedType|selectedAuthType)"\s*:\s*"([\w-]+)"/m;

export function prepare({ env, home, cwd, readFile }: Launch): LaunchChanges {
  const ofSystem = (name: string): string[] => SYSTEM_FOLDERS.map((folder) => join(folder, name));
  const strongestFirst = [
    env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || ofSystem('settings.json'),
    [cwd, env.GEMINI_CLI_HOME || home].map((folder) => join(folder, '.gemini', 'settings.json')),
    env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || ofSystem('system-defaults.json'),
  ].flat();
  const login = strongestFirst.map((path) => LOGIN.exec(readFile(path) ?? '')?.[1]).find(Boolean);
  // A project has no folder there before its first run.
  const traces = [join(env.GEMINI_CLI_HOME || home, '.gemini', 'tmp')];
  if (login === 'gemini-api-key' || login === 'gateway') return { traces };
  // No variable or argument selects a login, and the CLI refuses a settings file in a shared folder.
  const cause = login
    ? `Gemini CLI's login "${login}" goes around the meter`
    : 'with a base URL and no login selected, a headless Gemini CLI refuses to start';
  return {
    traces,
    bypass: `${cause}; set security.auth.selectedType to "gemini-api-key" in ~/.gemini/settings.json`,
  };
}
