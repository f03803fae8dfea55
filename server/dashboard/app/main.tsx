import { QueryCache, QueryClient, QueryClientProvider, useQuery } from "@tanstack/preact-query";
import { render, type VNode } from "preact";
import { useState } from "preact/hooks";
import { isOutage, POLL_MS, statusOf } from "./api.ts";
import { SignIn } from "./pages/sign-in.tsx";
import { Loaded } from "./parts/loaded.tsx";
import { openSession, Session } from "./session.ts";
import { Shell } from "./shell.tsx";
import { restoreTheme } from "./theme.tsx";
import { forgetToken, savedToken } from "./token.ts";

const RENEW_SESSION_MS = 3_600_000;

const client = new QueryClient({
  queryCache: new QueryCache({
    onError(error) {
      if (statusOf(error) !== 401) return;
      // The token was withdrawn. The address stays, so signing in leads back here.
      forgetToken();
      location.reload();
    },
  }),
  defaultOptions: {
    // Being offline says nothing of a server on this machine, and an action must never wait to be sent later.
    mutations: { networkMode: "always" },
    queries: {
      networkMode: "always",
      retry: false,
      refetchInterval: ({ state: { error } }) => error !== null && isOutage(error) && POLL_MS,
    },
  },
});

function App(): VNode {
  const [needsToken, setNeedsToken] = useState(document.documentElement.dataset.tokens === "true" && !savedToken());
  return needsToken ? <SignIn onDone={() => setNeedsToken(false)} /> : <SignedIn />;
}

function SignedIn(): VNode {
  const session = useQuery({
    queryKey: ["session"],
    queryFn: openSession,
    refetchInterval: ({ state }) => (state.error ? POLL_MS : RENEW_SESSION_MS),
  });
  if (!session.data) {
    return (
      <main class="gate">
        <Loaded query={session}>{() => null}</Loaded>
      </main>
    );
  }
  return (
    <Session.Provider value={session.data}>
      <Shell me={session.data} />
    </Session.Provider>
  );
}

restoreTheme();
render(
  <QueryClientProvider client={client}>
    <App />
  </QueryClientProvider>,
  document.body.appendChild(document.createElement("div")),
);
