import { asArray, asObject, isObject, parseJson, type JsonObject } from '../../json.js';

/** A span's attributes, with OTLP's wrappers taken off their values. */
export type Attributes = ReadonlyMap<string, unknown>;

export function readAttributes(list: unknown): Attributes {
  const attributes = new Map<string, unknown>();
  for (const item of asArray(list)) {
    const { key, value } = asObject(item);
    if (typeof key === 'string') attributes.set(key, unwrap(asObject(value)));
  }
  return attributes;
}

/** No rule reads more of a list than its first item. */
function unwrap(value: JsonObject): unknown {
  const scalar = value.arrayValue ? asObject(asArray(asObject(value.arrayValue).values)[0]) : value;
  const { intValue, stringValue, doubleValue, boolValue } = scalar;
  if (typeof intValue === 'string') return /^-?\d+$/.test(intValue) ? Number(intValue) : NaN;
  return intValue ?? stringValue ?? doubleValue ?? boolValue;
}

export function firstOf(attributes: Attributes, names: readonly string[]): unknown {
  return attributes.get(names.find((name) => attributes.has(name)) ?? '');
}

const RAW_MEMBER = /^nemo_relay\.end\.(?:data|output)\.(.+)$/;
const RAW_WHOLE = ['nemo_relay.end.output_json', 'nemo_flow.end.output_json'];

/** Relay keeps the provider's response: one attribute for each member, or one for all up to 0.5. */
export function rawResponse(attributes: Attributes): JsonObject {
  const whole = fromText(firstOf(attributes, RAW_WHOLE));
  if (isObject(whole)) return whole;
  const members = new Map<string, unknown>();
  for (const [key, value] of attributes) {
    const member = RAW_MEMBER.exec(key)?.[1];
    if (member !== undefined && !members.has(member)) members.set(member, fromText(value));
  }
  return Object.fromEntries(members);
}

function fromText(value: unknown): unknown {
  return typeof value === 'string' && /^(?:[[{]|null$)/.test(value) ? parseJson(value) : value;
}
