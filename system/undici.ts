import { createRequire } from 'node:module';
import type * as Undici from 'undici';

/** The HTTP client is loaded at its first use. It is slow to load, and most commands make no request. */
export function undici(): typeof Undici {
  return createRequire(import.meta.url)('undici') as typeof Undici;
}
