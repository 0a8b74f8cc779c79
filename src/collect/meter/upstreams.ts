import { InputError } from '../../errors.js';

/** Base URLs by name. `/<name>/rest` at the meter goes to `<base URL>/rest`. */
export type Upstreams = ReadonlyMap<string, URL>;

export const LOOPBACK = '127.0.0.1';

const PROVIDERS = [
  { name: 'anthropic', variable: 'ANTHROPIC_BASE_URL', address: 'https://api.anthropic.com' },
  { name: 'openai', variable: 'OPENAI_BASE_URL', address: 'https://api.openai.com/v1' },
] as const;

/** Each of `named` is `NAME=URL`, and adds an upstream or replaces a provider's. */
export function upstreamsFrom(env: NodeJS.ProcessEnv, named: readonly string[]): Upstreams {
  const upstreams = new Map(named.map(parseUpstream));
  for (const { name, variable, address } of PROVIDERS) {
    if (!upstreams.has(name)) upstreams.set(name, baseUrl(env[variable] || address, variable));
  }
  return upstreams;
}

function parseUpstream(option: string): [string, URL] {
  const [, name, url] = /^([\w-]+)=(.*)$/.exec(option) ?? [];
  if (name === undefined || url === undefined) {
    throw new InputError('--upstream takes NAME=URL, such as local=http://localhost:8000/v1');
  }
  return [name, baseUrl(url, `--upstream ${name}`)];
}

/** The message leaves the value out, because it can hold a key. */
function baseUrl(text: string, source: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !(url.username || url.password || url.search)) {
    return url;
  }
  throw new InputError(`${source} must be an http or https URL with no password and no query`);
}

/** Only the path comes from the request, so no request can choose another host. */
export function route(
  upstreams: Upstreams,
  target: string,
): { origin: string; path: string } | undefined {
  const [, name = '', rest = ''] = /^\/([\w-]+)([/?].*)?$/s.exec(target) ?? [];
  const base = upstreams.get(name);
  if (!base) return undefined;
  const path = base.pathname.replace(/\/$/, '') + rest;
  return { origin: base.origin, path: path.startsWith('/') ? path : `/${path}` };
}

/** With `--port`, a variable that was set for the harness can lead back to the meter. */
export function refuseLoops(upstreams: Upstreams, port: number | undefined): void {
  for (const [name, url] of upstreams) {
    if ([LOOPBACK, 'localhost'].includes(url.hostname) && url.port === String(port)) {
      throw new InputError(
        `the upstream "${name}" is the meter itself; use --upstream ${name}=URL`,
      );
    }
  }
}

/** The child must reach the meter directly. It is the meter that goes through any proxy. */
export function childEnvironment(env: NodeJS.ProcessEnv, meterUrl: string): NodeJS.ProcessEnv {
  const exempt = env.no_proxy || env.NO_PROXY;
  const noProxy = exempt === '*' ? exempt : [exempt, LOOPBACK].filter(Boolean).join(',');
  return {
    ...env,
    ...Object.fromEntries(PROVIDERS.map(({ name, variable }) => [variable, `${meterUrl}/${name}`])),
    no_proxy: noProxy,
    NO_PROXY: noProxy,
  };
}
