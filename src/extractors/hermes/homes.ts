import { readdirSync } from 'node:fs';
import { join } from 'node:path';

/** Only these parts of a home: the rest holds caches, skills and Hermes's own source. */
const TRACE_PATHS = ['state.db', 'sessions'];

export function defaultPaths(env: NodeJS.ProcessEnv, userHome: string): string[] {
  const home = env.HERMES_HOME?.trim() || platformHome(env, userHome);
  return [home, ...profilesOf(home)].flatMap((it) => TRACE_PATHS.map((name) => join(it, name)));
}

function platformHome(env: NodeJS.ProcessEnv, userHome: string): string {
  if (process.platform !== 'win32') return join(userHome, '.hermes');
  return join(env.LOCALAPPDATA || join(userHome, 'AppData', 'Local'), 'hermes');
}

function profilesOf(home: string): string[] {
  const folder = join(home, 'profiles');
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}
