package multiplexer

// perform carries a decision out. That must keep its rule from firing again at once.
func (s *selector) perform(d decision) {
	switch d.action {
	case becomeIdle:
		s.setState(idle)
	case becomeRacing:
		s.setState(racing)
	case becomeConnected:
		s.setState(connected)
	case becomeReoffering:
		s.setState(reoffering)
	case becomeSuspect:
		s.setState(suspect)
		s.suspectCap(s.current)

	case useMember:
		s.commit(d.path, "it is the best of the bond")
	case moveSession:
		s.moveSession(d.path)
	case dropPath:
		s.drop(d.path)
	case sendProbe:
		s.sendProbe(d.path)
	case forgetInitiation:
		s.handshake.settle()
	case askForChunk:
		s.askForChunk()

	case startRace:
		s.startRace()
	case stopRace:
		s.stopRace()
	case takeTurn:
		s.takeTurn()
	case endRound:
		s.race.rest(s.health.isBusy(s.now), s.now)
	case nextRound:
		s.nextRound()
	case lendData:
		s.lendData(d.path)
	case recallData:
		s.race.loan = loan{}

	case tryToEscape:
		s.tryToEscape(d.candidate)
	case tryToReturn:
		s.tryToReturn(d.candidate)
	case tryToExplain:
		s.tryToExplain(d.candidate)
	case tryToRenew:
		s.tryToRenew()
	case passRenewal:
		s.passRenewal()
	case startTests:
		s.startTests()
	case sendTestJoin:
		s.sendTestJoin(d.path)
	case sendFillers:
		s.sendFillers(d.path)
	case judgeTrial:
		s.judgeTrial()
	case failTrial:
		s.failTrial()
	case endReview:
		s.endReview()
	case sampleBlindly:
		s.sampleBlindly()

	case renewBeforeCap:
		s.renewBeforeCap()
	case tryToRescue:
		s.tryToRescue(d.candidate)
	case startSounding:
		s.startSounding(d.candidate)
	case sendSounding:
		s.sendSounding()
	case judgeSounding:
		s.judgeSounding()

	case sendSizeProbe:
		s.sendSizeProbe(d.path)
	case loseSizeProbe:
		s.loseSizeProbe(d.path)

	case dialMember:
		s.dialMember(d.candidate)
	case admitMember:
		s.addMember(d.path)
		s.sendJoin(d.path, anySize)
	case refuseMember:
		d.path.candidate.silent = true
		s.drop(d.path)
	case loseMember:
		s.suspectCap(d.path)
		s.candidates.recordFailure(d.path, s.now)
		s.drop(d.path)
	}
}
