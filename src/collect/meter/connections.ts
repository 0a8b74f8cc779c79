import * as http from 'node:http';
import * as https from 'node:https';
import { unescape } from 'node:querystring';
import { InputError } from '../../errors.js';
import { MIB } from '../../input/limits.js';
import { LOOPBACK, type Target } from './routes.js';

/**
 * An idle connection is dropped before servers commonly drop theirs. A request that met a closing
 * connection would count as lost. The timeout does not apply while a reply is awaited.
 */
const REUSE = { keepAlive: true, timeout: 4000 };

/** The meter's connections to its upstreams, direct or through the user's proxy. */
export interface Connections {
  request(target: Target, method: string, headers: http.OutgoingHttpHeaders): http.ClientRequest;
  close(): void;
}

/** An agent that tunnels to the upstream, or the address of a proxy that takes plain requests. */
type Proxy = http.Agent | URL;

export async function connectionsFor(env: NodeJS.ProcessEnv): Promise<Connections> {
  const direct = { http: new http.Agent(REUSE), https: new https.Agent(REUSE) };
  const proxies = { http: await proxyFor('http', env), https: await proxyFor('https', env) };
  const exempt = (env.no_proxy || env.NO_PROXY || '').toLowerCase().split(/[\s,]+/);
  const send = (to: URL, options: http.RequestOptions): http.ClientRequest =>
    (schemeOf(to) === 'https' ? https : http).request(to, {
      ...options,
      agent: options.agent ?? direct[schemeOf(to)],
      maxHeaderSize: MIB,
    });
  return {
    request({ upstream, path }, method, headers) {
      const isExempt = exempt.some((entry) => exempts(entry, upstream));
      const proxy = isExempt ? undefined : proxies[schemeOf(upstream)];
      if (!(proxy instanceof URL)) return send(upstream, { method, path, headers, agent: proxy });
      return send(new URL(proxy.origin), {
        method,
        path: upstream.origin + path,
        headers: { ...headers, host: upstream.host, ...loginTo(proxy) },
      });
    },
    close() {
      for (const it of [direct.http, direct.https, proxies.http, proxies.https]) {
        if (it instanceof http.Agent) it.destroy();
      }
    },
  };
}

/** The command must reach the meter directly. It is the meter that goes through any proxy. */
export function withoutProxyToMeter(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const exempt = env.no_proxy || env.NO_PROXY;
  const noProxy = exempt === '*' ? exempt : [exempt, LOOPBACK].filter(Boolean).join(',');
  return { ...env, no_proxy: noProxy, NO_PROXY: noProxy };
}

async function proxyFor(
  scheme: 'http' | 'https',
  env: NodeJS.ProcessEnv,
): Promise<Proxy | undefined> {
  const variable = [`${scheme}_proxy`, 'all_proxy']
    .flatMap((name) => [name, name.toUpperCase()])
    .find((name) => env[name]);
  const value = variable && env[variable];
  if (!value) return undefined;
  // Most clients take a bare `host:port` for an HTTP proxy.
  const url = value.includes('://') ? value : `http://${value}`;
  if (!URL.canParse(url)) throw new InputError(`${variable} is not the URL of a proxy`);
  const kind = new URL(url).protocol.slice(0, -1);
  if (kind === 'http' || kind === 'https') {
    if (scheme === 'http') return new URL(url);
    const { HttpsProxyAgent } = await import('https-proxy-agent');
    return new HttpsProxyAgent(url, REUSE);
  }
  if (['socks', 'socks5', 'socks5h'].includes(kind)) {
    // With `socks5h`, the proxy looks names up. A machine behind one often cannot. This agent gets
    // no idle timeout, since it would apply that to a slow reply too.
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    return new SocksProxyAgent(url.replace(/^\w+/, 'socks5h'));
  }
  throw new InputError(
    `${variable} names a ${kind}:// proxy, and the meter supports only http, https and socks5`,
  );
}

function loginTo({ username, password }: URL): http.OutgoingHttpHeaders {
  if (!username && !password) return {};
  const login = Buffer.from(unescape(`${username}:${password}`)).toString('base64');
  return { 'proxy-authorization': `Basic ${login}` };
}

function schemeOf({ protocol }: URL): 'http' | 'https' {
  return protocol === 'https:' ? 'https' : 'http';
}

/** An entry of NO_PROXY is `*`, or a host with its subdomains and perhaps a port. */
function exempts(entry: string, { hostname, port, protocol }: URL): boolean {
  if (entry === '*' || `[${entry}]` === hostname) return true;
  const [, host, onlyPort] = /^\*?\.?(.+?)(?::(\d+))?$/.exec(entry) ?? [];
  if (onlyPort && onlyPort !== (port || (protocol === 'https:' ? '443' : '80'))) return false;
  return host !== undefined && `.${hostname}`.endsWith(`.${host}`);
}
