/** Copilot CLI can be pointed at the meter only when it uses a provider of the user's own. */
import type { Launch, LaunchChanges } from '../meter-setup.js';

export const commands = ['copilot'];

export function prepare({ env, route }: Launch): LaunchChanges {
  const { COPILOT_PROVIDER_BASE_URL: given, COPILOT_PROVIDER_TYPE: provider } = env;
  if (given)
    return {
      env: { COPILOT_PROVIDER_BASE_URL: route(provider?.toLowerCase() || 'openai', given) },
    };
  return {
    bypass:
      'models that GitHub serves go around the meter; only a provider in COPILOT_PROVIDER_BASE_URL goes through it',
  };
}
