package conformance

import (
	"testing"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

// The clauses take turns on one database of each kind, since making one takes longer than most of them.
func TestBridgeKeepsTheContract(t *testing.T) {
	t.Parallel()
	clauses := []struct {
		name string
		test func(*testing.T, foreign)
	}{
		{"discovery lists by type and then by name", discoveryListsByTypeThenName},
		{"discovery keeps to its scope", discoveryKeepsToItsScope},
		{"a shape gives keys and usable indexes", shapeGivesKeysAndUsableIndexes},
		{"a name is no pattern", aNameIsNoPattern},
		{"hostile names stay names", hostileNamesStayNames},
		{"a declaration lists the columns of SELECT star", declarationListsTheColumnsOfSelectStar},
		{"nullability follows aliases and changes at once", nullabilityFollowsAliasesAndChanges},
		{"complete types let an outer join give nulls", completeTypesLetAnOuterJoinGiveNulls},
		{"types hold at their edges", typesHoldAtTheirEdges},
		{"large objects are read whole", largeObjectsAreReadWhole},
		{"literals agree with ORDER BY", literalsAgreeWithOrderBy},
		{"values that sort otherwise have no literal", valuesThatSortOtherwiseHaveNoLiteral},
		{"an axis compares exactly", axisComparesExactly},
		{"an axis refuses a column that holds no times", axisRefusesAColumnWithoutTimes},
		{"the clock is the server's", clockIsTheServers},
		{"rendered statements keep their limits", renderedStatementsKeepTheirLimits},
		{"a nested query may have clauses of its own", nestedQueryMayHaveClausesOfItsOwn},
		{"what JDBC cannot show is not claimed", whatJDBCCannotShowIsNotClaimed},
		{"each statement sees what was committed before it", eachStatementSeesEarlierCommits},
		{"only READ UNCOMMITTED shows an open transaction's rows", onlyReadUncommittedShowsOpenRows},
		{"snapshot isolation is SQL Server's alone", snapshotIsolationIsSQLServersAlone},
		{"no lock is held between calls", noLockIsHeldBetweenCalls},
		{"a query cannot write even as the owner", queryCannotWriteEvenAsTheOwner},
		{"only an account that can write is warned of", onlyAnAccountThatCanWriteIsWarnedOf},
		{"what does not exist is named as such", whatDoesNotExistIsNamedAsSuch},
		{"a missing right is ErrDenied until it is granted", missingRightIsErrDenied},
		{"mistakes in a query are permanent", mistakesInAQueryArePermanent},
		{"a refused login is retriable and shows no secret", refusedLoginIsRetriable},
		{"a lost connection is retriable", lostConnectionIsRetriable},
		{"closing a result does not read the rest", closingAResultDoesNotReadTheRest},
		{"cancelling stops the statement on the server", cancellingStopsTheStatement},
		{"a deadline stops the statement on the server", deadlineStopsTheStatement},
	}
	for _, kind := range testrig.JDBCKinds() {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			d := testrig.JDBC(t, kind)
			for _, clause := range clauses {
				t.Run(clause.name, func(t *testing.T) { clause.test(t, foreign{d, t}) })
			}
		})
	}
}
