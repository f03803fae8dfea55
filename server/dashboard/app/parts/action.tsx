import { useMutation, useQueryClient } from "@tanstack/preact-query";
import type { LucideIcon } from "lucide-preact";
import type { VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Operation } from "../../../../backend/api/routes.ts";
import { useMay } from "../session.ts";
import type { Children } from "./layout.tsx";
import { Failure } from "./loaded.tsx";

interface ActionProps extends Children {
  label: string;
  icon: LucideIcon;
  /** A token whose role may not call this gets no button. */
  operation: Operation;
  question: string;
  look?: "primary" | "danger";
  disabled?: boolean;
  /** Gets the values of any inputs among the children, which say what will happen. */
  run(form: FormData): Promise<unknown>;
}

/** Every write goes through this: a button that asks first, and keeps the question open to show a refusal. */
export function Action(props: ActionProps): VNode | null {
  const [isOpen, setOpen] = useState(false);
  if (!useMay(props.operation)) return null;
  return (
    <>
      <button type="button" class={props.look} disabled={props.disabled} onClick={() => setOpen(true)}>
        <props.icon /> {props.label}
      </button>
      {isOpen && <Question {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

function Question({ question, label, look, run, onClose, children }: ActionProps & { onClose(): void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const client = useQueryClient();
  const close = (): void => dialog.current?.close();
  const { mutate, isPending, error } = useMutation({
    mutationFn: run,
    onSuccess: close,
    onSettled: () => void client.invalidateQueries({ type: "active", predicate: ({ meta }) => meta?.live === true }),
  });
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!isPending) mutate(new FormData(event.currentTarget));
        }}
      >
        <h2 id={titleId}>{question}</h2>
        {children}
        {error && <Failure title="That did not go through" error={error} />}
        <footer class="actions">
          {/* A stray Enter must land on the harmless answer. */}
          <button type="button" onClick={close} autofocus>
            Cancel
          </button>
          <button type="submit" class={look === "danger" ? "danger solid" : "primary"} aria-disabled={isPending}>
            {isPending ? "Working…" : label}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

export function Checkbox({ name, children }: Children & { name: string }): VNode {
  return (
    <label class="check">
      <input type="checkbox" name={name} /> <span>{children}</span>
    </label>
  );
}
