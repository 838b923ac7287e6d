# Tenure's keys for k9s. Save this as ~/.config/k9s/plugins/tenure.yaml. It needs `kubectl tenure` to work.
#
# k9s pastes its variables into any argument, so each has an argument of its own, and the script reads them only as
# quoted parameters. The script must not use a variable that has the name of one of k9s's, even in lower case.
plugins:
  tenure-explain:
    shortCut: Shift-Y
    description: Explain deletion
    scopes: [all]
    command: sh
    args:
      - -c
      - &script |
        action=$0 ctx=$1 shown="$3 $4" type=$5${6:+.$6} ns=$7 object=$8
        export KUBECONFIG="$2"
        # k9s clears the screen as soon as this script ends.
        finish() {
          printf '\n%s' "${1:+tenure: $1. }Press Enter to return to k9s."
          read -r _
          exit 0
        }

        # k9s does not pass on its own --cluster, --user or --as, and Tenure must not act elsewhere or as someone else.
        actual=$(kubectl config view --minify --context="$ctx" \
          -o 'jsonpath={.contexts[0].context.cluster} {.contexts[0].context.user}') || finish
        [ "$actual" = "$shown" ] ||
          finish "k9s is not using its context's own cluster and user, so run kubectl tenure $action yourself"

        for word in "$ns" "$object"; do
          case $word in true | false)
            finish "k9s turns names such as t, f, 0 and 1 into true or false, so run kubectl tenure $action yourself" ;;
          esac
        done

        if [ "$type" = namespaces ]; then
          kubectl tenure "$action" --context="$ctx" -- "$object"
        elif [ "$action" = teardown ]; then
          # k9s also offers the key for a custom resource that is called Namespace.
          finish 'teardown deletes only Kubernetes namespaces, and this is another kind'
        else
          # For a cluster-scoped object, k9s gives no namespace or a dash.
          ns=${ns#-}
          kubectl tenure explain --context="$ctx" --namespace="${ns:-default}" -- "$type/$object"
        fi
        finish
      - explain
      - $CONTEXT
      - $KUBECONFIG
      - $CLUSTER
      - $USER
      - $RESOURCE_NAME
      - $RESOURCE_GROUP
      - $NAMESPACE
      - $NAME

  # Tenure shows its plan and asks before it deletes anything. `dangerous` removes the key in read-only mode.
  tenure-teardown:
    shortCut: Shift-T
    description: Teardown
    scopes: [namespaces]
    dangerous: true
    command: sh
    args:
      - -c
      - *script
      - teardown
      - $CONTEXT
      - $KUBECONFIG
      - $CLUSTER
      - $USER
      - $RESOURCE_NAME
      - $RESOURCE_GROUP
      - $NAMESPACE
      - $NAME
