import { join } from 'node:path';
import type { Surroundings } from '../extractor.js';

/** Only these parts of a home: the rest holds caches, skills and Hermes's own source. */
const TRACE_PATHS = ['state.db', 'sessions'];

export function defaultPaths(
  env: NodeJS.ProcessEnv,
  userHome: string,
  surroundings: Surroundings,
): string[] {
  const home = env.HERMES_HOME?.trim() || platformHome(env, userHome);
  const homes = [home, ...surroundings.folders(join(home, 'profiles'))];
  return homes.flatMap((it) => TRACE_PATHS.map((name) => join(it, name)));
}

function platformHome(env: NodeJS.ProcessEnv, userHome: string): string {
  if (process.platform !== 'win32') return join(userHome, '.hermes');
  return join(env.LOCALAPPDATA || join(userHome, 'AppData', 'Local'), 'hermes');
}
