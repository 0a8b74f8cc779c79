"""The Python half of refresh-prices.js. It runs where the genai-prices package is installed."""

import datetime
import decimal
import json
import sys
import urllib.request
from importlib.metadata import distribution

from genai_prices import Usage, calc_price
from genai_prices.data import providers
from pip._internal.commands import create_command


def plain(value):
    """Spells the package's objects as its data.json does."""
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat().replace('+00:00', 'Z')
    return {key.rstrip('_'): it for key, it in vars(value).items() if it is not None}


def release_date(version):
    """A wheel holds no date, so this asks the index that pip is set up to use."""
    index = create_command('download').parse_args([])[0].index_url.rstrip('/')
    accept = {'Accept': 'application/vnd.pypi.simple.v1+json'}
    page = urllib.request.urlopen(urllib.request.Request(f'{index}/genai-prices/', headers=accept))
    wheel = f'genai_prices-{version}-'
    return next(it['upload-time'] for it in json.load(page)['files'] if it['filename'].startswith(wheel))


def release():
    package = distribution('genai-prices')
    return {
        'version': package.version,
        'date': release_date(package.version),
        'licence': package.read_text('licenses/LICENSE'),
        'providers': providers,
    }


def calculate(call):
    try:
        price = calc_price(
            Usage(**call['usage']),
            call['model'],
            provider_id=call['provider'],
            genai_request_timestamp=datetime.datetime.fromisoformat(call['time']),
            price_context=call.get('when'),
        )
    except LookupError:
        return None
    return {'listing': price.model.id, 'usd': price.total_price}


result = release() if sys.argv[1] == 'release' else [calculate(it) for it in json.load(sys.stdin)]
json.dump(result, sys.stdout, default=plain)
