/** Decides whether two names mean the same model. */
import { unique } from '../collections.js';
import type { Match } from './catalog.js';

const MAX_NAME_LENGTH = 512;
/** A gateway's `anthropic/`, or Bedrock's `us.` and `anthropic.`. */
const ROUTE = /^(?:[^/]*\/|[a-z-]+\.(?=[a-z]))/;

/** Changes that leave the model the same. Each is applied to the result of those before it. */
const RESPELLINGS: readonly [RegExp, string][] = [
  // The size of the context window, as in `[1m]`, and Vertex's `@default`.
  [/(?:@default|@latest)?(?:\[\d+[km]\])?$/, ''],
  // Bedrock's `-v1:0`, or Google's `-001`.
  [/-(?:v\d+:\d+|00\d)$/, ''],
  [/[-@]20\d\d-?(?:0[1-9]|1[0-2])-?(?:0[1-9]|[12]\d|3[01])$/, ''],
  // OpenRouter writes `claude-4.6-sonnet` and `claude-sonnet-4.6` for `claude-sonnet-4-6`.
  [/^claude-(\d+(?:\.\d+)?)-([a-z]+)$/, 'claude-$2-$1'],
  [/^(claude-[a-z]+-\d+)\.(\d+)$/, '$1-$2'],
];

/** What may follow a name in the catalog without making it another model's. */
const RELEASE = /^(?:[-@](?:latest|preview|v\d|00\d|\d{4}|\d{8}|\d\d-\d\d(?:\d\d)?)|:\d)*$/;

export function plainName(name: string): string {
  return name.trim().toLowerCase();
}

/** The names under which a model may be listed, the most exact first. */
export function spellingsOf(model: string): string[] {
  let latest = [plainName(model)];
  if (model.length > MAX_NAME_LENGTH) return latest;
  for (const name of latest) if (ROUTE.test(name)) latest.push(name.replace(ROUTE, ''));
  const all = [...latest];
  for (const [pattern, replacement] of RESPELLINGS) {
    latest = latest.map((name) => name.replace(pattern, replacement));
    all.push(...latest);
  }
  return unique(all);
}

/** The catalog's own matching, in which any name that begins like a model's is that model. */
export function resembles(name: string, match: Match | undefined): boolean {
  if (!match) return false;
  if ('or' in match) return match.or.some((it) => resembles(name, it));
  if ('and' in match) return match.and.every((it) => resembles(name, it));
  if ('regex' in match) return new RegExp(match.regex).test(name);
  if ('equals' in match) return name === plainName(match.equals);
  if ('contains' in match) return name.includes(plainName(match.contains));
  if ('ends_with' in match) return name.endsWith(plainName(match.ends_with));
  return name.startsWith(plainName(match.starts_with));
}

/**
 * As `resembles`, but the rule must account for the whole name, up to a date or release. So
 * `claude-sonnet-4-5-distill-mini` does not get the price of `claude-sonnet-4-5`.
 */
export function isNamedBy(name: string, match: Match): boolean {
  if ('or' in match) return match.or.some((it) => isNamedBy(name, it));
  if (!resembles(name, match)) return false;
  if ('and' in match) return match.and.some((it) => isNamedBy(name, it));
  if ('regex' in match) return match.regex.startsWith('^') && match.regex.endsWith('$');
  if ('equals' in match) return true;
  if ('ends_with' in match) return name === plainName(match.ends_with);
  const stem = plainName('contains' in match ? match.contains : match.starts_with);
  return name.startsWith(stem) && RELEASE.test(name.slice(stem.replace(/[-@]$/, '').length));
}

/** Every name that passes `isNamedBy` begins with one of these. */
export function stemsOf(match: Match): string[] {
  if ('or' in match) return match.or.flatMap(stemsOf);
  if ('and' in match) return match.and.flatMap(stemsOf);
  return 'regex' in match ? [''] : Object.values(match).map(plainName);
}
