import { type ComponentType, lazy, type ReactNode, Suspense, useEffect, useRef } from 'react';
import { Link, Route, Switch, useLocation } from 'wouter';
import { Alerts } from './admin/alerts.tsx';
import { Audit } from './admin/audit.tsx';
import { Costs } from './admin/costs.tsx';
import { Lineage } from './admin/lineage.tsx';
import { Pipeline } from './admin/pipeline.tsx';
import { Reconciliation, Reconciliations } from './admin/reconciliations.tsx';
import { Scenario, Scenarios } from './admin/scenarios.tsx';
import { Source, Sources } from './admin/sources.tsx';
import { NewSubscriber, Subscriber, Subscribers } from './admin/subscribers.tsx';
import { Tables } from './admin/tables.tsx';
import { Waste } from './admin/waste.tsx';
import { useApi } from './api/hooks.ts';
import { Inquiries } from './inquiries.tsx';
import { MatchReport } from './matches/report.tsx';
import { signOut } from './sign-in.tsx';
import { Audiences } from './subscriber/audiences.tsx';
import { Catalogue, CatalogueEntry } from './subscriber/catalogue.tsx';
import { Overview } from './subscriber/overview.tsx';
import { NewSubscription, Subscription, Subscriptions } from './subscriber/subscriptions.tsx';
import { Boundary } from './ui/boundary.tsx';
import { ActionButton } from './ui/form.tsx';
import { Empty, Loaded, NavLink, Page } from './ui/page.tsx';

// The map is most of the code, so it loads when it is first shown.
const Fences = lazy(async () => ({ default: (await import('./fences/list.tsx')).Fences }));
const Fence = lazy(async () => ({ default: (await import('./fences/editor.tsx')).Fence }));

const AllMatches = (): ReactNode => (
  <Page title="Matches" about="What was delivered, by hour">
    <MatchReport />
  </Page>
);

/** By label: each section's paths, the first being its link. No id holds a tilde, so `~new` is free. */
type Sections = Record<string, Record<string, ComponentType>>;

const FOR_SUBSCRIBERS: Sections = {
  Overview: { '/': Overview },
  Catalogue: { '/catalogue': Catalogue, '/catalogue/:id': CatalogueEntry },
  Fences: { '/fences': Fences, '/fences/~new': Fence, '/fences/:id': Fence },
  Audiences: { '/audiences': Audiences },
  Subscriptions: {
    '/subscriptions': Subscriptions,
    '/subscriptions/~new': NewSubscription,
    '/subscriptions/:id/:tab?': Subscription,
  },
  Matches: { '/matches': AllMatches },
  Questions: { '/questions': Inquiries },
};

const FOR_ADMINS: Sections = {
  Pipeline: { '/': Pipeline },
  Alerts: { '/alerts': Alerts },
  Costs: { '/costs': Costs },
  Subscribers: {
    '/subscribers': Subscribers,
    '/subscribers/~new': NewSubscriber,
    '/subscribers/:id/:tab?': Subscriber,
  },
  Sources: { '/sources': Sources, '/sources/~new': Source, '/sources/:id/:tab?': Source },
  Scenarios: { '/scenarios': Scenarios, '/scenarios/~new': Scenario, '/scenarios/:id': Scenario },
  'Cells and tags': { '/tables': Tables },
  Matches: { '/matches': AllMatches },
  Reconciliation: { '/reconciliations': Reconciliations, '/reconciliations/:id': Reconciliation },
  Questions: { '/questions': Inquiries },
  Lineage: { '/lineage': Lineage },
  Waste: { '/waste': Waste },
  Audit: { '/audit': Audit },
};

function Frame({ sections, clientId }: { sections: Sections; clientId: string }): ReactNode {
  const [location] = useLocation();
  const main = useRef<HTMLElement>(null);
  const [, section, item] = location.split('/');
  const view = `${section}/${item}`;
  const shownView = useRef(view);
  useEffect(() => {
    // As a page load would, for those who use a keyboard or a screen reader.
    if (shownView.current !== view) {
      main.current?.focus();
      scrollTo(0, 0);
    }
    shownView.current = view;
  }, [view]);
  return (
    <div className="shell">
      <aside className="side">
        <a className="skip" href="#main">
          Skip to the page
        </a>
        <span className="brand">Weir</span>
        <nav aria-label="Main">
          {Object.entries(sections).map(([label, routes]) => {
            const [href] = Object.keys(routes);
            return (
              <NavLink key={href} href={href} isCurrent={href === `/${section}`}>
                {label}
              </NavLink>
            );
          })}
        </nav>
        <div className="account">
          <span className="muted">{clientId}</span>
          <ActionButton label="Sign out" isReadOnly work={signOut} />
        </div>
      </aside>
      <main id="main" ref={main} tabIndex={-1}>
        <Boundary key={view}>
          <Suspense fallback={<Empty>Loading…</Empty>}>
            <Switch>
              {Object.values(sections)
                .flatMap(Object.entries)
                .map(([path, View]) => (
                  <Route key={path} path={path}>
                    <View />
                  </Route>
                ))}
              <Route>
                <Page title="No such page">
                  <Empty>
                    Nothing is here for this account. <Link href="/">Go to the start.</Link>
                  </Empty>
                </Page>
              </Route>
            </Switch>
          </Suspense>
        </Boundary>
      </main>
    </div>
  );
}

export function Shell(): ReactNode {
  return (
    <Loaded query={useApi('GET /v1/me')}>
      {({ role, clientId }) => (
        <Frame sections={role === 'subscriber' ? FOR_SUBSCRIBERS : FOR_ADMINS} clientId={clientId} />
      )}
    </Loaded>
  );
}
