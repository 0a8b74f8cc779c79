/** Decides whether two names mean the same model. */
import type { MatchLogic } from '@pydantic/genai-prices';
import { unique } from '../collections.js';

const MAX_NAME_LENGTH = 512;
const CONTEXT_MARK = /\[\d+[km]\]$/;
/** A gateway's `anthropic/`, or Bedrock's `us.` and `anthropic.`. */
const ROUTE = /^(?:[^/]*\/|[a-z-]+\.(?=[a-z]))/;
/** Bedrock's `-v1:0`, or Google's `-001`. */
const VERSION = /-(?:v\d+:\d+|00\d)$/;
const DATE = /[-@]20\d\d-?(?:0[1-9]|1[0-2])-?(?:0[1-9]|[12]\d|3[01])$/;
/** What may follow a name in the catalog without making it another model's. */
const RELEASE = /^(?:[-@](?:latest|preview|v\d|00\d|\d{4}|\d{8}|\d\d-\d\d(?:\d\d)?)|:\d)*$/;

export function plainName(name: string): string {
  return name.trim().toLowerCase();
}

/** The names under which a model may be listed, the most exact first. */
export function spellingsOf(model: string): string[] {
  const routed = [plainName(model)];
  if (model.length > MAX_NAME_LENGTH) return routed;
  for (const name of routed) if (ROUTE.test(name)) routed.push(name.replace(ROUTE, ''));
  const unmarked = routed.map((name) => name.replace(CONTEXT_MARK, ''));
  const unversioned = unmarked.map((name) => name.replace(VERSION, ''));
  const undated = unversioned.map((name) => name.replace(DATE, ''));
  return unique([...routed, ...unmarked, ...unversioned, ...undated]);
}

/** The catalog's own matching, in which any name that begins like a model's is that model. */
export function resembles(name: string, logic: MatchLogic | undefined): boolean {
  if (!logic) return false;
  if ('or' in logic) return logic.or.some((it) => resembles(name, it));
  if ('and' in logic) return logic.and.every((it) => resembles(name, it));
  if ('regex' in logic) return new RegExp(logic.regex).test(name);
  if ('equals' in logic) return name === plainName(logic.equals);
  if ('contains' in logic) return name.includes(plainName(logic.contains));
  if ('ends_with' in logic) return name.endsWith(plainName(logic.ends_with));
  return name.startsWith(plainName(logic.starts_with));
}

/** As `resembles`, but the rule must account for the whole name, up to a date or release. */
export function isNamedBy(name: string, logic: MatchLogic): boolean {
  if ('or' in logic) return logic.or.some((it) => isNamedBy(name, it));
  if (!resembles(name, logic)) return false;
  if ('and' in logic) return logic.and.some((it) => isNamedBy(name, it));
  if ('regex' in logic) return logic.regex.startsWith('^') && logic.regex.endsWith('$');
  if ('equals' in logic) return true;
  if ('ends_with' in logic) return name === plainName(logic.ends_with);
  const stem = plainName('contains' in logic ? logic.contains : logic.starts_with);
  return name.startsWith(stem) && RELEASE.test(name.slice(stem.replace(/[-@]$/, '').length));
}
