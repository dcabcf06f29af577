/** The dashboard's addresses. Those of pages are public (docs/collapse.md); those under /api are not. */
import { readFileSync } from 'node:fs';
import { Hono } from 'hono';
import { DamagedArtifact } from '../artifacts/store.js';
import { InputError, messageOf } from '../system/errors.js';
import { packageFile } from '../system/installation.js';
import { createApi } from './api.js';
import { loopbackOnly, readOnly, strictHeaders, withToken } from './guards.js';
import { roundLink, routeOf } from './links.js';
import { summaryOf } from './reads/rollout.js';
import type { Source } from './source.js';

const ASSETS = {
  'main.js': 'text/javascript; charset=utf-8',
  'main.css': 'text/css; charset=utf-8',
  'icon.svg': 'image/svg+xml',
};

export function createApp(source: Source, token: string): Hono {
  const app = new Hono()
    .use(strictHeaders, loopbackOnly, withToken(token), readOnly)
    .route('/api', createApi(source));

  const page = asset('index.html');
  for (const [name, type] of Object.entries(ASSETS)) {
    const content = asset(name);
    app.get(`/assets/${name}`, (context) => context.body(content, 200, { 'Content-Type': type }));
  }

  app.get('/rollouts/:id{[0-9]+}', (context) => {
    const rollout = Number(context.req.param('id'));
    const { run, round, split, problem } = summaryOf(source.db, rollout);
    return context.redirect(roundLink(run, round, { split, problem, rollout }));
  });

  app.on('GET', ['/api/*', '/assets/*'], (context) => context.text('The dashboard has no such page.', 404));
  // For an unknown address too, since the page says so and shows the way on.
  app.get('*', (context) => context.html(page, routeOf(new URL(context.req.url).pathname) ? 200 : 404));

  app.onError((error, context) => {
    const isMissing = error instanceof InputError || error instanceof DamagedArtifact;
    if ('getResponse' in error) return error.getResponse();
    const isVisit =
      context.req.path.startsWith('/rollouts/') && context.req.header('accept')?.includes('html');
    if (isMissing && isVisit) return context.html(page, 404);
    return context.text(messageOf(error), isMissing ? 404 : 500);
  });
  return app;
}

function asset(name: string): string {
  return readFileSync(packageFile('dist', 'dashboard', 'assets', name), 'utf8');
}
