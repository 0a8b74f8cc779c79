/** Provider routes on which Hermes reads only part of the usage. */
import type { Gap } from '../../accounting/gaps.js';
import type { Sum } from './facts.js';
import { hermesGaps, type HermesCode } from './gaps.js';

// A side call's provider is often `auto`, and then only its URL tells the wire.
const ANTHROPIC_WIRE =
  /^(?:anthropic|minimax[\w-]*) |\/\/api\.anthropic\.com|\/anthropic(?:\/v1)?\/?$|\/\/api\.kimi\.com\/coding/;
const RESPONSES_WIRE = /^(?:openai-codex|openai-api|xai[\w-]*) |\/\/chatgpt\.com\//;
const NATIVE_GEMINI = /^gemini |\/\/generativelanguage\.googleapis\.com/;
const GEMINI_AS_OPENAI = /\/openai\/?$/;

export function routeGaps(sum: Sum): Gap[] {
  const code = flawOf(sum);
  return code ? [hermesGaps.at(code, sum, { detail: sum.provider })] : [];
}

/** A count that is present shows a release, or a model, for which the route does read it. */
function flawOf({ provider, baseUrl, task, counts }: Sum): HermesCode | undefined {
  if (provider === 'copilot-acp' || provider === 'moa') return 'route_unreliable';
  const route = `${provider} ${baseUrl}`;
  if (NATIVE_GEMINI.test(route) && !GEMINI_AS_OPENAI.test(route) && !counts.reasoning_tokens) {
    return 'route_drops_thinking';
  }
  if (counts.cached_input_tokens || counts.cache_write_input_tokens) return undefined;
  if (provider === 'bedrock') return 'route_drops_cache';
  if (task === undefined) return undefined;
  if (ANTHROPIC_WIRE.test(route)) return 'route_drops_cache';
  return RESPONSES_WIRE.test(route) ? 'hermes_zero_unreported' : undefined;
}
