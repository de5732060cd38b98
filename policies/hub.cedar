// Who may do what at a hub. `serve --hub --access FILE` adds rules to these.

@id("invitations-enrol")
permit (principal in Role::"invited", action == Action::"Enrol", resource);

@id("machines-report")
permit (principal in Role::"machine", action in [Action::"Sync", Action::"Spend"], resource);

@id("people-inspect")
permit (principal, action in Action::"inspect", resource)
when { principal in [Role::"owner", Role::"approver", Role::"auditor"] };

@id("owners-administer")
permit (principal in Role::"owner", action in [Action::"administer", Action::"Freeze"], resource);

@id("approvers-answer")
permit (
  principal in Role::"approver",
  action in [Action::"AnswerApproval", Action::"ReadApprovalText", Action::"Freeze"],
  resource
);

@id("monitors-scrape")
permit (principal in Role::"monitor", action == Action::"ReadMetrics", resource);
